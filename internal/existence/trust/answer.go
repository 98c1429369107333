package trust

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// answer turns a suspect's reports into verdicts, all but the doubts that take a survey.
func (r *round) answer(suspect suspect) existence.Answer {
	answer := existence.Answer{At: r.at}
	for i := range suspect.reports {
		report := &suspect.reports[i]
		report.Finding = r.weakenIfRefuted(report)
		answer.Merge(r.answerOf(report))
	}
	existence.WeakenMisses(answer.Sources)

	if existence.Decisive(answer.Sources).Outcome.IsGone() && !suspect.Deleted {
		for i := range suspect.reports {
			r.addHistory(&answer.Sources[i], &suspect.reports[i])
		}
	}
	return answer
}

// answerOf returns one source's part of an answer.
func (r *round) answerOf(report *report) existence.Answer {
	prior := report.prior()
	finding, missingSince := r.awaitAbsence(report, prior.MissingSince)

	verdict := finding.Verdict(report.source.Name)
	verdict.MissingSince = missingSince
	if finding.Outcome.IsGone() {
		verdict.Witness = report.witness
	}
	// A Gone can still be refuted after the source has failed to answer.
	if !finding.Exists() && !finding.Outcome.IsRefuted() {
		verdict.GoneKey = prior.GoneKey
		verdict.OnlyOff = existence.WasOnlyOff(prior)
	}
	verdict.FoundWith = prior.FoundWith
	if finding.ProvesSight() || r.foundBefore(report) {
		verdict.FoundWith = r.Version
	}
	verdict.ControlPlane = prior.ControlPlane || report.Machine.ControlPlane
	if report.known != nil {
		verdict.Machine = report.known.Machine
		verdict.ControlPlane = verdict.ControlPlane || report.known.ControlPlane
	}

	answer := existence.Answer{Sources: []v1alpha1.SourceVerdict{verdict}, GoneAt: finding.Until, Returned: r.hasReturned(report)}
	if finding.Cached {
		answer.Cached = []string{verdict.Source}
	}
	info := report.source.Source.Info()
	if info.ByHeartbeat {
		answer.Fallbacks = []string{verdict.Source}
	}
	if info.Role != existence.RoleInventory {
		answer.Indirect = []string{verdict.Source}
	}
	if finding.RuledOut != nil {
		// A machine that may not even be the Node's never counts as gone for being off.
		ruledOut := existence.Rules{}.Judge(*finding.RuledOut)
		answer.RuledOut = []v1alpha1.SourceVerdict{ruledOut.Verdict(verdict.Source)}
	}
	return answer
}

// awaitAbsence holds a Gone back until the source has missed the machine for its absentFor. It also returns when the miss began.
func (r *round) awaitAbsence(report *report, missingSince *metav1.MicroTime) (existence.Finding, *metav1.MicroTime) {
	absentFor := report.source.Source.Info().AbsentFor
	if !report.Outcome.IsGone() || absentFor <= 0 {
		return report.Finding, nil
	}
	if missingSince == nil {
		missingSince = &metav1.MicroTime{Time: r.at}
	}
	due := missingSince.Add(absentFor)
	if !r.at.Before(due) {
		return report.Finding, missingSince
	}
	waiting := existence.AwaitingTimeout("missing", missingSince.Time, due)
	waiting.Cached = true
	return r.pool.Rules.Judge(waiting), missingSince
}

// hasReturned says whether the source sees a deleted Node's own machine running, with no Node to it.
func (r *round) hasReturned(report *report) bool {
	if !report.question.Deleted || report.Outcome != existence.Running {
		return false
	}
	if report.Machine.OtherNode != "" || report.Machine.TooNew {
		return false
	}
	if report.By != existence.ByRememberedID && r.recordedMachine(report.question) != "" {
		// The record names the Node's machine, and this is another.
		return false
	}
	// A cache may go on listing a machine that was destroyed.
	return r.at.Sub(report.question.Node.Since) >= report.source.Source.Info().SightingLag
}
