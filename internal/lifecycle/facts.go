package lifecycle

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// facts is what one run of Decide knows. Its methods change nothing, and each returns a value:
// the count, the holds, the drain's next move. Only a step's methods put those in the status and the decision.
type facts struct {
	Snapshot
	// Status is the record's status as far as it has been decided.
	Status *v1alpha1.NodeCleanupStatus
	// approved are the holds that a person has lifted.
	approved []v1alpha1.Hold
	// isForecast is true for facts that stand for a later time.
	isForecast bool
}

// factsOf returns the facts with a copy of the record's status, for a question that decides nothing.
func factsOf(snapshot Snapshot) *facts {
	f := &facts{Snapshot: snapshot, Status: &v1alpha1.NodeCleanupStatus{}}
	if snapshot.Record != nil {
		*f.Status = snapshot.Record.Status
	}
	return f
}

// freeze returns the facts as they are now, to compare with later.
func (f *facts) freeze() *facts {
	frozen := *f
	frozen.Status = new(*f.Status)
	return &frozen
}

func (f *facts) in(phase v1alpha1.Phase) bool { return f.Status.Phase == phase }

// decisive is the verdict that speaks for all of the sources in the status.
func (f *facts) decisive() existence.Conclusion { return existence.Decisive(f.Status.Sources) }

// isKeptFor says whether the record gives that outcome as its reason. It does not after a reset, although the verdicts stay.
func (f *facts) isKeptFor(outcome existence.Outcome) bool { return f.Status.Reason == outcome.Reason() }

// presumed says whether the count rests on a presumption, so that the machine may still run.
func (f *facts) presumed() bool { return f.Status.Evidence == v1alpha1.EvidencePresumed }

// failsOver says whether the count leads to a failover, and not to a delete.
func (f *facts) failsOver() bool { return f.Policy.Rules().FailsOver(f.decisive().Outcome) }

// isLeftAlone says whether an opt-out or a tie between policies forbids any mark on the Node.
func (f *facts) isLeftAlone() bool { return len(f.Rivals) > 0 || f.Node.OptOut.Active(f.Now) }

func quote(decisive existence.Conclusion) string {
	return decisive.Source + ": " + text.Sentence(decisive.Message)
}

func stamp(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func timeOf(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
