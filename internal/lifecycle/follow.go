package lifecycle

import (
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// followOursFor is how long a machine is looked for after our own delete.
	followOursFor = 24 * time.Hour
	// followOthersFor outlasts a cloud's eventual consistency, and the lag of Talos's members.
	followOthersFor = time.Hour
	// followOthersEvery is short, since another controller's delete is far more often wrong than ours.
	followOthersEvery = 30 * time.Second
)

// MayBeFollowed is false once a record's Node is no longer needed to look for its machine.
func MayBeFollowed(status *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	if status.Phase != v1alpha1.PhaseDeleted {
		return false
	}
	// The extra hour lets the answer to the last look come in.
	return now.Sub(timeOf(status.DeletedAt)) < followOursFor+time.Hour
}

// search is how often, and for how long after the delete, a machine is looked for.
type search struct {
	interval, span time.Duration
}

// follow keeps looking for the machine of a deleted Node, in case the delete was wrong.
func (s *step) follow() {
	if !s.isWorthFollowing() {
		return
	}
	search := s.search()
	if s.Answer != nil {
		s.weighReturn()
	}
	deletedAt := timeOf(s.Status.DeletedAt)
	if s.decision.Action != ActionNone || !s.Now.Before(deletedAt.Add(search.span)) {
		return
	}
	last := s.lastLook(search)
	if s.isTimeToAsk(backOff(last, deletedAt, search.interval, search.span/12)) {
		s.decision.Ask = s.questionAboutDeleted(search, last)
	}
}

func (f *facts) isWorthFollowing() bool {
	if f.Policy == nil || f.Departed == nil || !f.Findable {
		return false
	}
	if f.Status.DeletedByOther {
		return !deliberate(f.Departed) && !f.Departed.IsReady()
	}
	return f.Status.Evidence != v1alpha1.EvidenceTerminated
}

func (f *facts) search() search {
	if f.Status.DeletedByOther && !f.hasReturned() {
		return search{interval: min(f.Policy.Interval, followOthersEvery), span: followOthersFor}
	}
	return search{interval: f.Policy.Interval, span: followOursFor}
}

// lastLook takes the check before our own delete for the first look.
func (f *facts) lastLook(search search) time.Time {
	last := f.lastAsked()
	deletedAt := timeOf(f.Status.DeletedAt)
	if last.IsZero() && !f.Status.DeletedByOther && f.Now.Sub(deletedAt) < search.interval {
		return deletedAt
	}
	return last
}

func (f *facts) questionAboutDeleted(search search, last time.Time) *existence.Question {
	question := &existence.Question{Node: f.Departed, Prior: f.Status.Sources, Deleted: true}
	if !f.Status.DeletedByOther && !f.hasReturned() {
		// A recent list will do, or any since the last look, so a busy pool's deleted Nodes cost almost no calls.
		since := earliest(last, f.Now.Add(-3*search.interval))
		question.ListedSince = latest(since, timeOf(f.Status.DeletedAt)).Add(time.Nanosecond)
	}
	return question
}

// hasReturned says whether the record tells of a machine that runs although its Node is deleted.
func (f *facts) hasReturned() bool {
	return f.Status.Reason == v1alpha1.ReasonMachineReturned || f.Status.Reason == v1alpha1.ReasonDeletedByOther
}

// weighReturn records whether the answer shows the deleted Node's machine running.
func (s *step) weighReturn() {
	if s.Answer.Returned {
		s.reportReturn()
		return
	}
	if s.hasReturned() && !existence.Decisive(s.Answer.Sources).Outcome.IsUndecided() {
		s.describeDeletion()
	}
}

// reportReturn says what can be done about a wrong delete, and restores the Node if the policy does that.
func (s *step) reportReturn() {
	s.Status.Reason = v1alpha1.ReasonMachineReturned
	if s.Status.DeletedByOther {
		s.Status.Reason = v1alpha1.ReasonDeletedByOther
	}
	reportedBefore := s.Record != nil && s.Record.Status.Reason == s.Status.Reason
	if s.losesFight() {
		// The events that name the deleter do not last, so the first report stands.
		if !reportedBefore {
			s.reportFight()
		}
		return
	}
	if s.RestoreRefusal != "" {
		s.sayReturned("It was not restored: " + text.Sentence(s.RestoreRefusal))
		return
	}
	if s.mayRestore() {
		s.decision.Action = ActionRestore
		if reportedBefore {
			// The last refusal stands until this attempt has an outcome.
			return
		}
	}
	s.sayReturned("To create it again, run: kubectl node-cleanup restore " + s.Departed.Name)
}

func (s *step) reportFight() {
	if s.Deleter == nil {
		s.need(NeedDeleter)
		return
	}
	const format = "It was deleted again within minutes of its restore, %s, so it is not restored by itself. %s Then run: kubectl node-cleanup restore %s"
	s.sayReturned(fmt.Sprintf(format, deleterClause(*s.Deleter), ShieldAdvice, s.Departed.Name))
}

func (f *facts) mayRestore() bool {
	return f.Policy.Spec.Restore == v1alpha1.RestoreAutomatic && f.Policy.Mode != v1alpha1.ModeDryRun && f.hasFreshAnswer()
}

func (s *step) sayReturned(advice string) {
	deletion := "The Node was deleted"
	if s.Status.DeletedByOther {
		deletion = "Someone else deleted the Node"
	}
	s.Status.Message = fmt.Sprintf("%s, but its machine runs, and a running kubelet does not register again. %s %s",
		deletion, quote(existence.Decisive(s.Answer.Sources)), advice)
}
