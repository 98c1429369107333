package trust

import (
	"fmt"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// doubts says why a source's miss cannot be trusted yet.
func (r *round) doubts(report *report) []v1alpha1.Doubt {
	var doubts []v1alpha1.Doubt
	if why := r.whyBlind(report); why != "" {
		doubts = append(doubts, v1alpha1.Doubt{Reason: v1alpha1.ReasonSourceBlind, Message: why})
	}
	if why := r.whyUnwitnessed(report); why != "" {
		doubts = append(doubts, v1alpha1.Doubt{Reason: v1alpha1.ReasonUnwitnessed, Message: why})
	}
	if trust := r.Trust(); len(trust.Pending) > 0 {
		doubts = append(doubts, v1alpha1.Doubt{Reason: v1alpha1.ReasonSurveyPending, Message: trust.PendingMessage(r.Kind)})
	}
	return doubts
}

func (r *round) whyBlind(report *report) string {
	if trust := r.Trust(); len(trust.Blind) > 0 {
		return trust.BlindMessage(r.Kind)
	}
	byID := report.By == existence.ByRememberedID || report.claim.By == infra.ByID
	if onlyByMemory := r.FoundOnlyByMemory(); len(onlyByMemory) > 0 && !byID {
		const format = "%s finds %s only by its remembered machine, and not by %s, so a miss by that proves nothing"
		return fmt.Sprintf(format, r.Kind, text.List(onlyByMemory, 3), report.claim.By)
	}
	return ""
}

func (r *round) whyUnwitnessed(report *report) string {
	if report.witness == "" && r.ByHeartbeat() {
		return "no other Node renews its Lease, so the fault may be the control plane's"
	}
	ownWitness := report.By == existence.ByRememberedID && r.vouchesForItself(report)
	if report.witness == "" && !ownWitness {
		const format = "%s found no Ready Node by %s in the same scope, so it may be looking in the wrong place"
		return fmt.Sprintf(format, report.source.Name, report.proofWords())
	}
	if failure := r.FailureIn(report.claim.Scope); failure != "" {
		return fmt.Sprintf("%s could not look up every Ready Node: %s", report.source.Name, failure)
	}
	return ""
}

func (r *report) proofWords() string {
	if restsOnMemory(r.claim, r.known) {
		return "the id of its remembered machine"
	}
	return r.claim.Proof.String()
}
