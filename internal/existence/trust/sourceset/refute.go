package sourceset

import (
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A Node refutes a Gone by showing life after it. The Memory holds a token for each such verdict.

// GoneKey is the token that stops a claim's Gone from counting. Two suffixes refine it.
func (s *Set) GoneKey(claim existence.Claim) string { return text.Digest(s.Kind, claim.Key) }

// BlindToken refutes only for as long as the settings stay. It is for a source that
// sees nothing at all, so that Nodes which die meanwhile go once the Secret is fixed.
func (s *Set) BlindToken(goneKey string) string { return goneKey + ":" + s.Version }

// NoteReplaced records that another machine has taken the Node over, so that its old id proves nothing.
func (s *Set) NoteReplaced(node *nodes.Node) {
	for i := range s.Sources {
		claim, mine := s.Sources[i].Claim(node)
		if mine && claim.By == infra.ByID {
			s.Memory.Add(node.UID, existence.StaleToken(s.GoneKey(claim)))
		}
	}
}

// LiftRefutation lets a source that sees the machine running be believed again.
func (s *Set) LiftRefutation(node *nodes.Node, claim existence.Claim, finding existence.Finding) {
	if finding.Outcome != existence.Running || !s.Memory.Knows(node.UID) {
		return
	}
	s.Memory.Forget(node.UID, s.GoneKey(claim))
	if !s.ByHeartbeat() {
		s.Memory.Forget(node.UID, s.lostToken)
	}
}

// IsStale says whether the Node has shown life on another machine than the claim names.
func (s *Set) IsStale(node *nodes.Node, claim existence.Claim) bool {
	return s.Memory.Knows(node.UID) && s.Memory.Has(node.UID, existence.StaleToken(s.GoneKey(claim)))
}

// IsRefuted says whether the Node has outlived a Gone under that claim.
func (s *Set) IsRefuted(node *nodes.Node, claim existence.Claim) bool {
	if !s.Memory.Knows(node.UID) {
		return false
	}
	key := s.GoneKey(claim)
	return s.Memory.Has(node.UID, key) || s.Memory.Has(node.UID, s.BlindToken(key))
}

// MayHaveRefuted says whether the verdicts that the Node has refuted may have been lost with the Memory.
func (s *Set) MayHaveRefuted(node *nodes.Node) bool { return s.Memory.Has(node.UID, s.lostToken) }
