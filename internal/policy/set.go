package policy

import (
	"cmp"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Set is all of a cluster's policies, the highest priority first.
type Set []*Policy

// NewSet orders policies.
func NewSet(policies ...*Policy) Set {
	return slices.SortedFunc(slices.Values(policies), func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
}

// Governing returns the Node's policy, or nil, and the names of the policies that tie with that one.
func (s Set) Governing(node *nodes.Node) (winner *Policy, rivals []string) {
	for _, p := range s {
		if winner != nil && p.Spec.Priority < winner.Spec.Priority {
			break
		}
		if !p.Selects(node) {
			continue
		}
		if winner == nil {
			winner = p
		} else {
			rivals = append(rivals, p.Name)
		}
	}
	return winner, rivals
}

// owns says whether the policy governs the Node or ties for it. If there is a tie, tied names all the policies in the tie.
func (s Set) owns(p *Policy, node *nodes.Node) (own bool, tied []string) {
	if !p.Selects(node) {
		return false, nil
	}
	winner, tied := s.Governing(node)
	if winner == nil {
		return false, nil
	}
	if len(tied) == 0 {
		return winner.Name == p.Name, nil
	}
	tied = append(tied, winner.Name)
	return slices.Contains(tied, p.Name), tied
}

// sharesSource says whether the Node belongs to another policy than p, and that policy has the source with that digest.
func (s Set) sharesSource(p *Policy, node *nodes.Node, sourceDigest string) bool {
	winner, rivals := s.Governing(node)
	if winner == nil {
		return false
	}
	if winner.Name == p.Name || slices.Contains(rivals, p.Name) {
		return false
	}
	return slices.Contains(winner.SourceDigests, sourceDigest)
}

// Named returns the policy of that name, or nil.
func (s Set) Named(name string) *Policy {
	for _, p := range s {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Rules returns the settings that bear on what a source's observation means.
func (p *Policy) Rules() existence.Rules {
	return existence.Rules{
		OffIsGone:    p.Spec.StoppedMachines == v1alpha1.Delete,
		OffFailsOver: p.Spec.StoppedMachines == v1alpha1.Failover,
		FastTrack:    p.FastTrack != nil,
		SkipsProbe:   p.Spec.Probe == v1alpha1.ProbeDisabled,
	}
}

// Pool returns the cluster as that policy's sources see it.
func (s Set) Pool(p *Policy, cluster []*nodes.Node) existence.Pool {
	return existence.Pool{
		Cluster:     cluster,
		GraceWindow: p.GraceWindow,
		Interval:    p.Interval,
		Rules:       p.Rules(),
		Shares: func(node *nodes.Node, source string) bool {
			return s.sharesSource(p, node, source)
		},
		Own: func(node *nodes.Node) bool {
			own, _ := s.owns(p, node)
			return own
		},
	}
}
