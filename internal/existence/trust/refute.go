package trust

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// weakenIfRefuted makes a presumption of a Gone that the Node has refuted. A person may approve its delete, but its volumes are never detached.
func (r *round) weakenIfRefuted(report *report) existence.Finding {
	finding := report.Finding
	if !finding.Outcome.IsGone() {
		return finding
	}
	node := report.question.Node
	stale := r.IsStale(node, report.claim)
	switch {
	case stale:
		finding.Detail += ", but the Node has shown life on another machine"
	case r.IsRefuted(node, report.claim):
		finding.Detail += ", but the Node has shown life since that was first said"
		// A Node that outlives a destroyed machine runs on another.
		stale = finding.Outcome == existence.Terminated
	default:
		return finding
	}

	// Under Failover a machine that is off keeps its Node, so there is no delete to approve.
	keepsNode := r.pool.Rules.FailsOver(finding.Outcome)
	if keepsNode {
		finding.Observation = existence.CannotTell(finding.Detail)
	}
	switch {
	case keepsNode && stale:
		finding.Outcome = existence.OffButStale
	case keepsNode:
		finding.Outcome = existence.OffButRefuted
	case stale:
		finding.Outcome = existence.Stale
	default:
		finding.Outcome = existence.Refuted
	}
	return finding
}

// addHistory gives a Gone the doubts that the Node's past raises, and the key under which a sign of life would refute it.
func (r *round) addHistory(verdict *v1alpha1.SourceVerdict, report *report) {
	outcome := existence.OutcomeOf(*verdict)
	if !outcome.IsGone() || r.ByHeartbeat() {
		return
	}
	node := report.question.Node
	verdict.GoneKey = r.GoneKey(report.claim)
	verdict.OnlyOff = outcome == existence.PoweredOff
	switch outcome {
	case existence.Stale:
		verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{
			Reason: v1alpha1.ReasonStaleProviderID,
			Message: "the verdict is about a machine that was replaced, and the one that last ran the Node may still run. " +
				"Make sure that it is gone before you approve, or name it: " + existence.AnnotateCommand(node.Name, ""),
		})
	case existence.Refuted:
		verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{
			Reason:  v1alpha1.ReasonVerdictRefuted,
			Message: "the source has called this machine gone before, and was wrong. Make sure that it is gone before you approve",
		})
	}
	if r.MayHaveRefuted(node) {
		verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{
			Reason:  v1alpha1.ReasonMemoryLost,
			Message: "the operator's memory was lost, and with it any sign that this Node has outlived such a verdict before",
		})
	}
}
