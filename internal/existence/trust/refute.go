package trust

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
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
		if claim, mine := source.claim(node); mine && claim.By == existence.ByID {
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

// unlessRefuted turns a Gone that the Node has refuted into Unknown.
func (c *Checker) unlessRefuted(node *nodes.Node, claim existence.Claim, finding existence.Finding) existence.Finding {
	if !c.Memory.Knows(node.UID) {
		return finding
	}
	key := c.goneKey(claim)
	stale := c.Memory.Has(node.UID, existence.StaleToken(key))
	if finding.Verdict != v1alpha1.VerdictGone || !stale && !c.Memory.Has(node.UID, key) && !c.Memory.Has(node.UID, c.blindToken(key)) {
		return finding
	}
	refuted := existence.Unknown(finding.Message + ", but the Node has shown life since that was first said")
	if stale {
		refuted.Message = finding.Message + ", but the Node has shown life on another machine"
	}
	refuted.Reason = v1alpha1.ReasonVerdictRefuted
	if stale || finding.Evidence == v1alpha1.EvidenceTerminated {
		refuted.Reason = v1alpha1.ReasonStaleProviderID
	}
	return refuted
}
