package trust

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const lostMessage = "the operator's memory was lost, and with it any sign that this Node has outlived such a verdict before"

// goneKey is the token that stops a claim's Gone from counting. Two suffixes refine it.
func (c *Checker) goneKey(claim existence.Claim) string { return text.Digest(c.Kind, claim.Key) }

// blindToken refutes only for as long as the settings stay. It is for a source that
// sees nothing at all, so that Nodes which die meanwhile go once the Secret is mended.
func (c *Checker) blindToken(goneKey string) string { return goneKey + ":" + c.Version }

// NoteReplaced records that another machine has taken the Node over, so that its old id proves nothing.
func (c *Checker) NoteReplaced(node *nodes.Node) {
	for _, source := range c.Sources {
		if claim, mine := source.claim(node); mine && claim.By == infra.ByID {
			c.Memory.Add(node.UID, existence.StaleToken(c.goneKey(claim)))
		}
	}
}

// liftRefutation lets a source that sees the machine running be believed again.
func (c *Checker) liftRefutation(node *nodes.Node, claim existence.Claim, finding existence.Finding) {
	if finding.Reason == v1alpha1.ReasonMachineRunning && c.Memory.Knows(node.UID) {
		c.Memory.Forget(node.UID, c.goneKey(claim))
		if !c.ByHeartbeat() {
			c.Memory.Forget(node.UID, c.lostToken)
		}
	}
}

// refutation returns why the Node's history speaks against a Gone under that claim. The reason is empty if nothing does.
func (c *Checker) refutation(node *nodes.Node, claim existence.Claim) (_ v1alpha1.Reason, clause string) {
	if !c.Memory.Knows(node.UID) {
		return "", ""
	}
	key := c.goneKey(claim)
	if c.Memory.Has(node.UID, existence.StaleToken(key)) {
		return v1alpha1.ReasonStaleProviderID, "the Node has shown life on another machine"
	}
	if c.Memory.Has(node.UID, key) || c.Memory.Has(node.UID, c.blindToken(key)) {
		return v1alpha1.ReasonVerdictRefuted, "the Node has shown life since that was first said"
	}
	return "", ""
}

// weakenIfRefuted makes a presumption of a Gone that the Node has refuted. A person may approve its delete, but its volumes are never detached.
func (c *Checker) weakenIfRefuted(pool existence.Pool, node *nodes.Node, r result) existence.Finding {
	finding := r.Finding
	if finding.Verdict != v1alpha1.VerdictGone {
		return finding
	}
	reason, clause := c.refutation(node, r.claim)
	if reason == "" {
		return finding
	}
	if finding.Evidence == v1alpha1.EvidenceTerminated {
		reason = v1alpha1.ReasonStaleProviderID
	}
	if finding.Reason == v1alpha1.ReasonMachinePoweredOff && pool.OffFailsOver {
		// Under Failover a machine that is off keeps its Node, so there is no delete to approve.
		finding = existence.Unknown(finding.Message)
	} else {
		finding.Evidence = v1alpha1.EvidencePresumed
	}
	finding.Reason = reason
	finding.Message += ", but " + clause
	return finding
}

// refutedDoubt is what holds a Node whose verdict was weakened for that reason.
func refutedDoubt(node *nodes.Node, reason v1alpha1.Reason) v1alpha1.Doubt {
	if reason == v1alpha1.ReasonStaleProviderID {
		return v1alpha1.Doubt{Reason: reason, Message: "the verdict is about a machine that was replaced, and the one that last ran the Node may still run. " +
			"Make sure that it is gone before you approve, or name it: " + existence.AnnotateCommand(node.Name, "")}
	}
	return v1alpha1.Doubt{Reason: reason, Message: "the source has called this machine gone before, and was wrong. Make sure that it is gone before you approve"}
}
