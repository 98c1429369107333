package existence

import (
	"fmt"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// goneKey is the token that stops a claim's Gone from counting. Two suffixes refine it.
func (p *Panel) goneKey(claim Claim) string { return text.Digest(p.Kind, claim.Key) }

// staleToken adds that the id names a machine that was replaced.
func staleToken(goneKey string) string { return goneKey + ":stale" }

// blindToken refutes only for as long as the settings stay. It is for a source that
// sees nothing at all, so that Nodes which die meanwhile go once the Secret is mended.
func (p *Panel) blindToken(goneKey string) string { return goneKey + ":" + p.Version }

func isLasting(token string) bool {
	key, _, refined := strings.Cut(token, ":")
	return !refined || token == staleToken(key)
}

// NoteReplaced records that another machine has taken the Node over, so that its old id proves nothing.
func (p *Panel) NoteReplaced(node *nodes.Node) {
	for _, member := range p.members {
		if claim, mine := member.Source.Claim(node); mine && claim.By == ByID {
			p.memory.Add(node.UID, staleToken(p.goneKey(claim)))
		}
	}
}

// unlessRefuted turns a Gone that the Node has refuted into Unknown, and lets a Running lift the refutation.
func (p *Panel) unlessRefuted(node *nodes.Node, claim Claim, finding Finding) Finding {
	if !p.memory.Knows(node.UID) {
		return finding
	}
	key := p.goneKey(claim)
	if finding.Reason == v1alpha1.ReasonMachineRunning {
		p.memory.forget(node.UID, key)
	}
	stale := p.memory.has(node.UID, staleToken(key))
	if finding.Verdict != v1alpha1.VerdictGone || !stale && !p.memory.has(node.UID, key) && !p.memory.has(node.UID, p.blindToken(key)) {
		return finding
	}
	refuted := Unknown(finding.Message + ", but the Node has shown life since that was first said")
	if stale {
		refuted.Message = finding.Message + ", but the Node has shown life on another machine"
	}
	refuted.Reason = v1alpha1.ReasonVerdictRefuted
	if stale || finding.Evidence == v1alpha1.EvidenceTerminated {
		refuted.Reason = v1alpha1.ReasonStaleProviderID
	}
	return refuted
}

// AnnotateCommand points a Node to the machine that it runs on, if that is known.
func AnnotateCommand(node, providerID string) string {
	value := "<the new providerID>"
	if providerID != "" {
		value = text.ShellWord(providerID)
	}
	return fmt.Sprintf("kubectl annotate node %s --overwrite %s=%s", node, v1alpha1.AnnotationProviderID, value)
}
