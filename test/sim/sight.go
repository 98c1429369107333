package sim

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// This file says, from the truth, what a source would show of a Node's machine if it were called now.

// sight is what a source let the operator see of a Node's machine. Of several, the greatest counts.
type sight uint8

const (
	notAsked sight = iota
	// missing covers a machine that is destroyed, hidden, superseded, or off where that counts as gone.
	missing
	failed
	seen
)

// noState goes with every sight but seen.
const noState infra.State = 0

// sightOf is what the checker's source shows of the Node's machine.
func (w *world) sightOf(c *checker, n *node) (sight, infra.State) {
	switch c.Kind {
	case kindCloud:
		return w.cloudSightWithMemory(c.pool, n)
	case kindLease:
		return leaseSight(n), infra.StateRunning
	case kindBMC:
		// A BMC never misses a machine. bmcLook has what it does say.
		return notAsked, noState
	default:
		return w.membersSight(n), infra.StateRunning
	}
}

// leaseSight allows the operator to miss the renewals of a kubelet whose clock is wrong.
func leaseSight(n *node) sight {
	if n.renewing && n.skew == 0 {
		return seen
	}
	return missing
}

func (w *world) membersSight(n *node) sight {
	if w.outlook.failing > 0 {
		return failed
	}
	if w.isMember(n.Name) {
		return seen
	}
	return missing
}

// cloudSightWithMemory is cloudSight for an operator that also looks a remembered machine up by its id.
func (w *world) cloudSightWithMemory(pool int, n *node) (sight, infra.State) {
	sight, state := w.cloudSight(pool, n)
	if sight == failed && w.canReadPastGap(n) {
		sight = missing
	}
	if sight != missing || !w.goesByRememberedID(n) {
		return sight, state
	}
	m := n.machine
	state, isShown := w.cloudShows(pool, m)
	isHidden := m.noGet > 0 && m.noList > 0
	if isShown && !isHidden {
		return seen, state
	}
	return missing, noState
}

// goesByRememberedID says whether the Node has no id of its own, and the operator remembers the right machine.
func (w *world) goesByRememberedID(n *node) bool {
	return n.nativeID() == "" && w.remembered(n) == n.machine
}

// canReadPastGap says whether a partial list does not matter to a Node: its own machine is remembered, has its UUID, and can be read by id.
func (w *world) canReadPastGap(n *node) bool {
	if w.outlook.failing > 0 || w.outlook.zoneDown(n.machine.id) {
		return false
	}
	return w.goesByRememberedID(n) && n.machine.uuid == n.SystemUUID
}

// cloudSight is what the pool's cloud credential shows of the Node's own machine, by the keys that the Node offers.
func (w *world) cloudSight(pool int, n *node) (sight, infra.State) {
	if !w.policies[pool].hasKeyFor(n) {
		return notAsked, noState
	}
	if w.outlook.failing > 0 || w.outlook.zoneDown(n.nativeID()) {
		return failed, noState
	}
	state, isShown := w.cloudShows(pool, n.machine)
	if isShown && w.keysLeadToMachine(pool, n) {
		return seen, state
	}
	if n.nativeID() == "" && w.outlook.partial > 0 {
		// A list with a gap cannot show that no machine matches.
		return failed, noState
	}
	return missing, noState
}

// cloudShows says whether the pool's credential can see the machine as one that exists, and in which state.
func (w *world) cloudShows(pool int, m *machine) (infra.State, bool) {
	state, onFile := w.shownState(m)
	if !onFile || state == infra.StateTerminated || w.outlook.wrongProject[pool] > 0 {
		return noState, false
	}
	return state, true
}

// keysLeadToMachine says whether the Node's id, or else one of the policy's keys, finds the Node's own machine.
func (w *world) keysLeadToMachine(pool int, n *node) bool {
	m := n.machine
	if w.ids == recycledIDs && m.uuid != n.SystemUUID {
		// Where ids are recycled, a machine with another UUID passes for a stranger.
		return false
	}
	if n.nativeID() != "" {
		return m.id == n.nativeID() && m.noGet == 0
	}
	if m.noList > 0 || w.outlook.zoneDown(m.id) {
		return false
	}
	return slices.ContainsFunc(w.policies[pool].keysFor(n), n.matchesMachineBy)
}

func (n *node) matchesMachineBy(key v1alpha1.MatchKey) bool {
	m := n.machine
	switch key {
	case v1alpha1.MatchByName:
		return m.renamed == 0
	case v1alpha1.MatchBySystemUUID:
		return m.uuid == n.SystemUUID
	case v1alpha1.MatchByAddress:
		// Addresses are handed out again, so a machine that came after the Node's last heartbeat passes for a stranger.
		heartbeat, isKnown := n.LastHeartbeat()
		cameLater := isKnown && m.created.After(heartbeat)
		return n.hasAddress(m.address) && !cameLater
	default:
		return false
	}
}

// hasOtherHeir says whether another machine has, or has had, one of the Node's keys.
func (w *world) hasOtherHeir(n *node) bool {
	return w.anyMachine(func(m *machine) bool { return m != n.machine && n.answersTo(m) })
}

// answersTo says whether the machine has the Node's id or name, or the address of a Node with no id.
func (n *node) answersTo(m *machine) bool {
	if m.id == n.nativeID() || m.name == n.machine.name {
		return true
	}
	return n.nativeID() == "" && n.hasAddress(m.address)
}
