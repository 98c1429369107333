// Package sourceset calls a policy's sources of one kind, and reads what the operator's memory holds for them.
package sourceset

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Config is a policy's sources of one kind. They are judged together, since each may hold only some of the Nodes.
type Config struct {
	Kind    string
	Sources []Source
	// Version changes with the sources' settings and credentials. Records and the Memory hold it.
	Version string
	// FormerVersion is what they hold if an earlier release, which went by each Secret's resourceVersion, wrote them.
	FormerVersion string

	Memory *existence.Memory
	Leases nodes.LeaseReader
	// Probe, if set, dials the hosts of the Nodes that a time-out presumes gone.
	Probe existence.Prober
	Now   func() time.Time
	// SettledAt, if set, is when the sources' answers stop changing, as in a forecast. A clean survey from after then stands for all later ones.
	SettledAt time.Time
}

// Set is a Config that is ready for use.
type Set struct {
	Config
	// lostToken marks a Node whose refuted verdicts may have been lost.
	lostToken string
}

// New returns the Set, and brings the Memory's tokens up to the Config's version.
func New(config Config) *Set {
	set := &Set{Config: config}
	set.Sources = slices.Clone(config.Sources)
	for i := range set.Sources {
		set.Sources[i].Index = i
	}
	if !set.ByHeartbeat() {
		set.lostToken = set.Memory.LostToken(set.Kind)
	}
	set.Memory.ReplaceSuffix(":"+cmp.Or(set.FormerVersion, set.Version), ":"+set.Version)
	return set
}

// ByHeartbeat says whether the sources judge by heartbeats alone.
func (s *Set) ByHeartbeat() bool { return s.Sources[0].Source.Info().ByHeartbeat }

// NamesMachines says whether any of the sources can say which machine a Node is.
func (s *Set) NamesMachines() bool { return s.hasRole(existence.RoleInventory) || s.ReadsOnlyPower() }

// ReadsOnlyPower says whether the sources have the role Power. Such a source never misses a machine, so it cannot be blind.
func (s *Set) ReadsOnlyPower() bool { return s.hasRole(existence.RolePower) }

func (s *Set) hasRole(role existence.Role) bool {
	return slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Source.Info().Role == role })
}

// Claims says whether any of the sources owns the Node.
func (s *Set) Claims(node *nodes.Node) bool {
	return slices.ContainsFunc(s.Sources, func(source Source) bool {
		_, mine := source.Claim(node)
		return mine
	})
}

// InParallel calls ask for every source at once, and waits for all.
func (s *Set) InParallel(ask func(*Source)) {
	var others sync.WaitGroup
	for i := 1; i < len(s.Sources); i++ {
		others.Go(func() { ask(&s.Sources[i]) })
	}
	ask(&s.Sources[0])
	others.Wait()
}

// Known returns what one of the sources has found for the Node, if that counts.
func (s *Set) Known(recall *existence.Recall, node *nodes.Node) *existence.Identity {
	for _, identity := range recall.All(node) {
		if !s.found(identity) {
			continue
		}
		// Recall has no machine for a Node if two kinds of inventory have each found one.
		if identity.Machine == "" || recall.Counterpart(node, &identity) != nil {
			return &identity
		}
	}
	return nil
}

func (s *Set) found(identity existence.Identity) bool {
	return identity.Kind == s.Kind && slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Digest == identity.Source })
}
