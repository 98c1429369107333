package notify

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// failingWindows is how many grace windows a source must keep failing before a person is told. That is ten minutes by default.
const failingWindows = 2

// Alarms decides when a person is told of what concerns a whole policy. It is not safe for concurrent use.
type Alarms struct {
	// Each of these is the neededSince of the last event of its kind.
	massFailureTold, failingTold time.Time
	// blindTold stays true until the sources have been trusted again.
	// The condition alone cannot tell that, because a restart takes it through Unknown while the survey is pending.
	blindTold bool
}

// ToldUntil returns the time up to which a policy's receiver has been told of all that needs a person, or zero.
func ToldUntil(status v1alpha1.NodeCleanupPolicyStatus) time.Time {
	if status.NotifiedUntil == nil {
		return time.Time{}
	}
	return status.NotifiedUntil.Time
}

// NewAlarms returns the Alarms that go on from a policy's stored status.
func NewAlarms(stored v1alpha1.NodeCleanupPolicyStatus) *Alarms {
	toldUntil := ToldUntil(stored)
	alarms := &Alarms{massFailureTold: toldUntil, failingTold: toldUntil}
	if blind := falseCondition(stored, v1alpha1.ConditionSourcesTrusted); blind != nil {
		alarms.blindTold = !blind.LastTransitionTime.After(toldUntil)
	}
	return alarms
}

// Raised is the outcome of a look at a policy.
type Raised struct {
	Events []Event
	// AlreadyTold, if set, is the new date of a cause that the receiver has been told of.
	AlreadyTold time.Time
	// WakeAt, if set, is when time alone brings on an event.
	WakeAt time.Time
}

// Raise returns the events that a policy's present status calls for. failure is nil unless the policy has a mass failure.
func (a *Alarms) Raise(p *policy.Policy, status v1alpha1.NodeCleanupPolicyStatus, failure *outlook.Group, now time.Time) Raised {
	var raised Raised
	if failure != nil {
		raised.WakeAt = a.awaitedAnswer(failure, p, now)
		if raised.WakeAt.IsZero() {
			a.raiseMassFailure(&raised, failure, int(status.Nodes))
		}
	}
	a.raiseBlindSource(&raised, status)
	a.raiseFailingSource(&raised, status, failingWindows*p.GraceWindow, now)
	for i := range raised.Events {
		raised.Events[i].At = now.UTC().Truncate(time.Second)
	}
	return raised
}

// awaitedAnswer returns until when to wait for the sources to answer for a Node that the last message told of, or zero.
// Nodes that fail meanwhile wait for the next message too, so that a failure which spreads sends few.
func (a *Alarms) awaitedAnswer(failure *outlook.Group, p *policy.Policy, now time.Time) time.Time {
	for _, node := range failure.Nodes {
		wasTold := !node.Since.After(a.massFailureTold)
		overdueAt := node.Since.Add(p.NotReadyFor + p.GraceWindow)
		if wasTold && node.AnsweredAt.IsZero() && now.Before(overdueAt) {
			return overdueAt
		}
	}
	return time.Time{}
}

// raiseMassFailure tells of a mass failure as it begins, and again once the sources have answered for its Nodes.
func (a *Alarms) raiseMassFailure(raised *Raised, failure *outlook.Group, poolSize int) {
	var news time.Time
	for _, node := range failure.Nodes {
		news = slices.MaxFunc([]time.Time{news, node.Since, node.AnsweredAt}, time.Time.Compare)
	}
	if !news.After(a.massFailureTold) {
		return
	}
	a.massFailureTold = news
	raised.Events = append(raised.Events, Event{
		Kind:             MassFailure,
		Reason:           v1alpha1.ReasonMassFailure,
		Message:          strings.Join(failure.Sentences(poolSize), "\n"),
		Nodes:            len(failure.Nodes),
		EarliestDeletion: failure.EarliestDeletion(),
		neededSince:      news,
	})
}

func (a *Alarms) raiseBlindSource(raised *Raised, status v1alpha1.NodeCleanupPolicyStatus) {
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSourcesTrusted) {
		a.blindTold = false
	}
	blind := falseCondition(status, v1alpha1.ConditionSourcesTrusted)
	if blind == nil {
		return
	}
	if a.blindTold {
		raised.AlreadyTold = blind.LastTransitionTime.Time
		return
	}
	a.blindTold = true
	event := Event{Kind: SourceBlind, Reason: v1alpha1.ReasonSourceBlind, Message: blind.Message, neededSince: blind.LastTransitionTime.Time}
	raised.Events = append(raised.Events, event)
}

func (a *Alarms) raiseFailingSource(raised *Raised, status v1alpha1.NodeCleanupPolicyStatus, patience time.Duration, now time.Time) {
	failing := falseCondition(status, v1alpha1.ConditionSourcesAnswering)
	if failing == nil {
		return
	}
	due := failing.LastTransitionTime.Add(patience)
	if !due.After(a.failingTold) {
		return
	}
	if now.Before(due) {
		raised.WakeAt = existence.Earliest(raised.WakeAt, due)
		return
	}
	a.failingTold = due
	event := Event{Kind: SourceFailing, Reason: v1alpha1.Reason(failing.Reason), Message: failing.Message, neededSince: due}
	raised.Events = append(raised.Events, event)
}

func falseCondition(status v1alpha1.NodeCleanupPolicyStatus, conditionType string) *metav1.Condition {
	if !meta.IsStatusConditionFalse(status.Conditions, conditionType) {
		return nil
	}
	return meta.FindStatusCondition(status.Conditions, conditionType)
}
