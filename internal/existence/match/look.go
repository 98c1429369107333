package match

import (
	"context"
	"fmt"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Look implements existence.Source, with at most one Get and one List.
func (s *Source) Look(ctx context.Context, query existence.Query) []existence.Finding {
	findings := make([]existence.Finding, len(query.Subjects))
	round := &matching{source: s, cluster: query.Cluster}

	var ids []existence.ID
	var withID []int
	var listKeys existence.Keys
	for i, subject := range query.Subjects {
		if subject.By != existence.ByID {
			listKeys |= subject.By & s.traits.Keys
			findings[i] = existence.Unknown(fmt.Sprintf("cannot find machines by %s", subject.By))
		} else if id, err := s.provider.Parse(subject.Node.ProviderID); err != nil {
			findings[i] = existence.Unknown(err.Error())
		} else {
			ids, withID = append(ids, id), append(withID, i)
		}
	}

	if listKeys != 0 {
		inventory, err := s.provider.List(ctx, listKeys)
		if err == nil {
			round.index = newMachineIndex(inventory)
		}
		for i, subject := range query.Subjects {
			switch keys := subject.By & s.traits.Keys; {
			case keys != 0 && err != nil:
				findings[i] = existence.Unknown(err.Error())
			case keys != 0:
				findings[i] = round.byKeys(subject.Node, keys)
			}
		}
	}
	if len(ids) > 0 {
		for i, lookup := range s.provider.Get(ctx, ids, query.Direct) {
			findings[withID[i]] = round.byID(query.Subjects[withID[i]].Node, ids[i], lookup)
		}
	}
	return findings
}

// matching turns one round's machines into findings. It does no I/O.
type matching struct {
	source  *Source
	cluster []*nodes.Node
	// index is nil in a round without a list.
	index *machineIndex

	// Both are built on first use, as most rounds need neither.
	nodesByUUID map[string]int
	backers     map[string][]*nodes.Node
}

func (m *matching) byID(node *nodes.Node, id existence.ID, lookup existence.Lookup) existence.Finding {
	machine, traits := lookup.Machine, m.source.traits
	switch {
	case lookup.Err != nil:
		return existence.Unknown(lookup.Err.Error())
	case machine == nil && traits.MissProvesNothing != "":
		return existence.Unknown(traits.MissProvesNothing)
	case machine == nil:
		return existence.Gone(v1alpha1.EvidenceAbsent, "no machine has the id "+id.Key)
	case machine.State == existence.StateTerminated:
		return existence.Gone(v1alpha1.EvidenceTerminated, describe(machine))
	case traits.ReusesIDs && machine.UUIDErr != nil:
		unsure := existence.Unknown(fmt.Sprintf("%s exists, but its UUID cannot be read: %v", machine.ID, machine.UUIDErr))
		unsure.Sighted = true
		return unsure
	case m.uuidDiffers(node, machine):
		return existence.Gone(v1alpha1.EvidenceAbsent, id.Key+" is now another machine, with another UUID")
	}
	return m.existing(node, candidate{machine, existence.ByID})
}

func (m *matching) byKeys(node *nodes.Node, keys existence.Keys) existence.Finding {
	var strongest *existence.Finding
	var tombstone *candidate
	anyRuns := false
	for _, found := range m.index.matches(node, keys) {
		switch {
		case m.isStranger(node, found):
		case found.machine.State == existence.StateTerminated:
			if tombstone == nil || m.isOwnID(node, found) {
				tombstone = &found
			}
		default:
			anyRuns = anyRuns || found.machine.State == existence.StateRunning
			if finding := m.existing(node, found); strongest == nil || livelier(finding, *strongest) {
				strongest = &finding
			}
		}
	}
	switch gap := m.index.gap(keys); {
	case strongest != nil && strongest.Verdict == v1alpha1.VerdictRunning:
		return *strongest
	case strongest != nil && strongest.Verdict == v1alpha1.VerdictStopped:
		// The Node's machine may be a match that runs under a newer Node, or one that went unread.
		strongest.PoweredOff = strongest.PoweredOff && !anyRuns && gap == nil
		return *strongest
	case gap != nil:
		return existence.Unknown(gap.Error())
	case strongest != nil:
		return *strongest
	case tombstone != nil && m.isOwnID(node, *tombstone):
		return existence.Gone(v1alpha1.EvidenceTerminated, describe(tombstone.machine))
	case tombstone != nil:
		return existence.Gone(v1alpha1.EvidencePresumed, fmt.Sprintf("%s, and matches by %s", describe(tombstone.machine), tombstone.by))
	}
	return m.miss(node, keys)
}

func (m *matching) miss(node *nodes.Node, keys existence.Keys) existence.Finding {
	if m.source.traits.MissProvesNothing != "" {
		return existence.Unknown(m.source.traits.MissProvesNothing)
	}
	if keys.Has(existence.ByUUID) && m.sharesUUID(node) {
		if keys &^= existence.ByUUID; keys == 0 {
			return existence.Unknown("another Node has the same systemUUID, so a miss by it proves nothing")
		}
	}
	evidence := v1alpha1.EvidencePresumed
	if keys.Has(existence.ByUUID) && m.source.traits.UUIDIsID {
		evidence = v1alpha1.EvidenceAbsent
	}
	return existence.Gone(evidence, fmt.Sprintf("no machine matches by %s", keys))
}

// livelier ranks the findings for several matching machines, so that any one of them keeps the Node.
func livelier(a, b existence.Finding) bool {
	rank := func(f existence.Finding) int {
		switch {
		case f.Verdict == v1alpha1.VerdictRunning:
			return 4
		case f.Verdict == v1alpha1.VerdictStopped && !f.PoweredOff:
			return 3
		case f.Verdict == v1alpha1.VerdictStopped:
			return 2
		case f.Evidence == v1alpha1.EvidencePresumed:
			return 1
		}
		return 0
	}
	return rank(a) > rank(b)
}

// isStranger says whether a machine that matches only took over the Node's name or address.
func (m *matching) isStranger(node *nodes.Node, found candidate) bool {
	heartbeat, known := node.LastHeartbeat()
	return m.uuidDiffers(node, found.machine) || found.by == existence.ByAddress && known && found.machine.Created.After(heartbeat)
}

// isOwnID says whether the match is by something that no other machine ever had.
func (m *matching) isOwnID(node *nodes.Node, found candidate) bool {
	short, _, _ := strings.Cut(node.Name, ".")
	return strings.EqualFold(short, found.machine.InstanceID) ||
		found.by.Has(existence.ByUUID) && m.source.traits.UUIDIsID && !m.sharesUUID(node)
}

func (m *matching) uuidDiffers(node *nodes.Node, machine *existence.Machine) bool {
	if !m.source.traits.ReusesIDs {
		return false
	}
	ours, theirs := uuidKey(node.SystemUUID), uuidKey(machine.UUID)
	return ours != "" && theirs != "" && ours != theirs && !m.sharesUUID(node)
}

func (m *matching) sharesUUID(node *nodes.Node) bool {
	if m.nodesByUUID == nil {
		m.nodesByUUID = make(map[string]int, len(m.cluster))
		for _, other := range m.cluster {
			m.nodesByUUID[uuidKey(other.SystemUUID)]++
		}
	}
	return m.nodesByUUID[uuidKey(node.SystemUUID)] > 1
}

func (m *matching) existing(node *nodes.Node, found candidate) existence.Finding {
	machine := found.machine
	finding := existence.Running(describe(machine))
	finding.MachineID = machine.ID
	switch machine.State {
	case existence.StateOff, existence.StateHalted:
		finding.Verdict, finding.Reason = v1alpha1.VerdictStopped, v1alpha1.ReasonMachineStopped
		finding.PoweredOff = machine.State == existence.StateOff
	case existence.StateRunning:
		return m.unlessSuperseded(node, found, finding)
	default:
		finding.Reason = v1alpha1.ReasonMachineExists
	}
	return finding
}

func describe(machine *existence.Machine) string {
	return fmt.Sprintf("machine %s is %q", machine.ID, machine.RawState)
}
