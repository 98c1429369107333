package match

import (
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// matching turns one round's machines into findings. It does no I/O.
type matching struct {
	existence.Query
	source *Source
	// index is nil in a round without a list, and after listErr.
	index   *machineIndex
	listErr error
	// uuidReads holds, by uuidKey, the outcome of reading a UUID that the list has missed.
	uuidReads map[string]error

	// Both are built on first use, as most rounds need neither.
	nodesByUUID map[string]int
	backers     map[string][]*nodes.Node
}

func (m *matching) find(subject existence.Subject, lookup infra.Lookup) existence.Finding {
	node, keys := subject.Node, subject.By&m.source.traits.Keys
	switch {
	case subject.By == infra.ByID:
		claim, _ := m.source.Claim(node)
		return m.byID(subject, claim.Key, lookup)
	case keys == 0:
		return existence.Unknown(fmt.Sprintf("cannot find machines by %s", subject.By))
	case subject.Known != nil:
		return m.byKnown(subject, keys, lookup)
	}
	return m.byKeys(node, keys)
}

func (m *matching) byID(subject existence.Subject, id string, lookup infra.Lookup) (finding existence.Finding) {
	node, known, machine, traits := subject.Node, subject.Known, lookup.Machine, m.source.traits
	switch {
	case lookup.Err != nil:
		return existence.Unknown(lookup.Err.Error())
	case machine == nil && m.source.view.whyMissProvesNothing() != "":
		return existence.Unknown(m.source.view.whyMissProvesNothing())
	case machine == nil:
		finding = existence.Gone(v1alpha1.EvidenceAbsent, "no machine has the id "+id)
	case machine.State == infra.StateTerminated:
		finding = existence.Gone(v1alpha1.EvidenceTerminated, describe(machine))
	case traits.ReusesIDs && machine.UUIDErr != nil:
		finding = existence.Unknown(fmt.Sprintf("%s exists, but its UUID cannot be read: %v", machine.ID, machine.UUIDErr))
		finding.Sighted = true
	case m.uuidDiffers(node, machine), m.uuidChanged(node, known, machine):
		finding = existence.Gone(v1alpha1.EvidenceAbsent, id+" is now another machine, with another UUID")
	default:
		finding = m.existing(subject, candidate{machine, infra.ByID})
		switch {
		case known == nil:
		case !isLaterThan(known, machine):
		case isNewcomer(node, known, machine) && finding.Reason == v1alpha1.ReasonSuperseded:
			finding.Evidence = v1alpha1.EvidenceAbsent
		case isNewcomer(node, known, machine):
			passedOver := finding
			finding = existence.Gone(v1alpha1.EvidenceAbsent, id+" is now another machine, created after the Node's last heartbeat")
			finding.PassedOver = &passedOver
		default:
			// It may have taken the Node over.
			known = nil
		}
		if m.source.view.listsRentals() && finding.Exists() && !node.IsReady() && !hasNameOf(node, machine) {
			finding.Message += fmt.Sprintf(", under the name %q; if it now does another job, cordon and delete the Node yourself", strings.Join(machine.Names, ", "))
		}
		if m.Identify {
			m.identify(&finding, node, candidate{machine, infra.ByID})
		}
	}
	finding.OfKnown = known != nil
	return finding
}

func (m *matching) byKeys(node *nodes.Node, keys infra.Keys) existence.Finding {
	if finding, ok := m.livingMatch(existence.Subject{Node: node}, keys); ok {
		if m.Identify && m.index != nil {
			m.identifyByKeys(&finding, node, keys)
		}
		return finding
	}
	// A Ready Node must count as missed, which shows that the source cannot find it by those keys.
	if keys.Has(infra.ByName) && !node.IsReady() {
		if namesake := m.namesakeInOtherDomain(node); namesake != nil {
			return existence.Unknown(fmt.Sprintf("machine %s has the Node's address or UUID, and its name in another domain; add Address or SystemUUID to matchBy", namesake.ID))
		}
	}
	var tombstone *candidate
	for _, found := range m.index.matches(node, keys) {
		if found.machine.State == infra.StateTerminated && !m.isStranger(node, found) && (tombstone == nil || m.isOwnID(node, found)) {
			tombstone = &found
		}
	}
	switch {
	case tombstone != nil && m.isOwnID(node, *tombstone):
		return existence.Gone(v1alpha1.EvidenceTerminated, describe(tombstone.machine))
	case tombstone != nil:
		return existence.Gone(v1alpha1.EvidencePresumed, fmt.Sprintf("%s, and matches by %s", describe(tombstone.machine), tombstone.by))
	}
	return m.miss(node, keys)
}

// living returns the existing machines that may be the Node's.
func (m *matching) living(subject existence.Subject, keys infra.Keys) []candidate {
	found := m.index.matches(subject.Node, keys)
	if keys.Has(infra.ByUUID) && !keys.Has(infra.ByName) {
		// A container reports its host's UUID, and has none of its own.
		hasUUID := func(c candidate) bool {
			return c.machine.UUID != "" || c.machine.UUIDErr != nil || slices.ContainsFunc(found, c.isSame)
		}
		found = append(found, slices.DeleteFunc(m.index.matches(subject.Node, infra.ByName), hasUUID)...)
	}
	var possible, winners []candidate
	for _, c := range found {
		if c.machine.State == infra.StateTerminated || m.isStranger(subject.Node, c) {
			continue
		}
		if !m.isRuledOut(subject, c) {
			possible = append(possible, c)
			winners = append(winners, c)
		} else if identityOf(c.machine).Key() == subject.Known.Key() {
			// The remembered machine is judged by its id, but outranks a namesake all the same.
			winners = append(winners, c)
		}
	}
	return m.withoutDisproved(subject.Node, possible, winners)
}

// livingMatch returns the finding for the liveliest machine that may be the Node's, or for a list that may have left it out.
func (m *matching) livingMatch(subject existence.Subject, keys infra.Keys) (_ existence.Finding, ok bool) {
	if m.listErr != nil {
		return existence.Unknown(m.listErr.Error()), true
	}
	var strongest *existence.Finding
	anyRuns := false
	for _, found := range m.living(subject, keys) {
		anyRuns = anyRuns || found.machine.State == infra.StateRunning
		if finding := m.existing(existence.Subject{Node: subject.Node}, found); strongest == nil || livelier(finding, *strongest) {
			strongest = &finding
		}
	}
	switch gap := m.gap(subject.Node, keys); {
	case strongest != nil && strongest.Verdict == v1alpha1.VerdictRunning:
		return *strongest, true
	case strongest != nil && strongest.Verdict == v1alpha1.VerdictStopped:
		// The Node's machine may be a match that runs under a newer Node, or one that went unread.
		strongest.PoweredOff = strongest.PoweredOff && !anyRuns && gap == nil
		return *strongest, true
	case gap != nil:
		return existence.Unknown(gap.Error()), true
	case strongest != nil:
		return *strongest, true
	}
	return existence.Finding{}, false
}

func (m *matching) miss(node *nodes.Node, keys infra.Keys) existence.Finding {
	if m.source.view.whyMissProvesNothing() != "" {
		return existence.Unknown(m.source.view.whyMissProvesNothing())
	}
	if m.index.mayHide != nil {
		return existence.Unknown(m.index.mayHide.Error())
	}
	if doubt := m.doubtAboutUUID(node); keys.Has(infra.ByUUID) && doubt != "" {
		if keys &^= infra.ByUUID; keys == 0 {
			return existence.Unknown(doubt + ", so a miss by it proves nothing")
		}
	}
	evidence := v1alpha1.EvidencePresumed
	if keys.Has(infra.ByUUID) && m.source.traits.UUIDIsID {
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
	return m.uuidDiffers(node, found.machine) || found.by == infra.ByAddress && known && found.machine.Created.After(heartbeat)
}

// isOwnID says whether the match is by something that no other machine ever had.
func (m *matching) isOwnID(node *nodes.Node, found candidate) bool {
	short, _, _ := strings.Cut(node.Name, ".")
	return strings.EqualFold(short, found.machine.InstanceID) ||
		found.by.Has(infra.ByUUID) && m.source.traits.UUIDIsID && m.trustsUUID(node)
}

func (m *matching) uuidDiffers(node *nodes.Node, machine *infra.Machine) bool {
	return m.source.traits.ReusesIDs && m.hasAnotherUUID(node, machine)
}

func (m *matching) hasAnotherUUID(node *nodes.Node, machine *infra.Machine) bool {
	ours, theirs := uuidKey(node.SystemUUID), uuidKey(machine.UUID)
	return ours != "" && theirs != "" && ours != theirs && m.trustsUUID(node)
}

// doubtAboutUUID says why the Node's systemUUID need not be its machine's alone, or is empty.
func (m *matching) doubtAboutUUID(node *nodes.Node) string {
	if m.nodesByUUID == nil {
		m.nodesByUUID = make(map[string]int, len(m.Cluster))
		for _, other := range m.Cluster {
			m.nodesByUUID[uuidKey(other.SystemUUID)]++
		}
	}
	switch {
	case !node.HasFirmwareUUID():
		return "the Node's systemUUID is not from the firmware"
	case m.nodesByUUID[uuidKey(node.SystemUUID)] > 1:
		return "another Node has the same systemUUID"
	}
	return ""
}

func (m *matching) trustsUUID(node *nodes.Node) bool { return m.doubtAboutUUID(node) == "" }

func (m *matching) existing(subject existence.Subject, found candidate) existence.Finding {
	machine := found.machine
	finding := existence.Running(describe(machine))
	finding.MachineID, finding.Replacement = machine.ID, machine.Created.After(subject.Node.Created) && cameTooLate(subject.Node, machine)
	switch machine.State {
	case infra.StateOff, infra.StateHalted:
		finding.Verdict, finding.Reason = v1alpha1.VerdictStopped, v1alpha1.ReasonMachineStopped
		finding.PoweredOff = machine.State == infra.StateOff
	case infra.StateRunning:
		return m.unlessSuperseded(subject, found, finding)
	default:
		finding.Reason = v1alpha1.ReasonMachineExists
	}
	return finding
}

func describe(machine *infra.Machine) string {
	return fmt.Sprintf("machine %s is %q", machine.ID, machine.RawState)
}
