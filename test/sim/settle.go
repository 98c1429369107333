package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file checks the two invariants about the end of a play, deadStays and markStays.

// settle plays the faults, and then the calm until every Node is settled. Time alone must not be what keeps a Node.
func (w *world) settle() {
	const (
		firstLookAfter = 25 * time.Minute
		lookEvery      = 20 * time.Minute
		deadline       = 24 * time.Hour
	)
	for end := w.calmFrom + firstLookAfter; ; end += lookEvery {
		w.runUntil(end)
		if w.violation != nil {
			return
		}
		unsettled := find(w.etcd.nodes, func(n *node) bool { return !w.isSettled(n) })
		if unsettled == nil {
			w.auditLeasesAtRest()
			w.tallyKept()
			w.tallyLeftOut()
			return
		}
		if end >= deadline {
			broken := markStays
			if unsettled.abandoned() {
				broken = deadStays
			}
			w.violate(broken, "%s stays, with the marks %+v and the reason %q", unsettled.Name, unsettled.Marks, w.reasonFor(unsettled))
			return
		}
	}
}

// tallyKept counts the dead Nodes that stay for good.
func (w *world) tallyKept() {
	const deleted = false
	for _, n := range w.etcd.nodes {
		if n.abandoned() {
			w.tallyDead(n, deleted)
			count(&w.tally.Kept, string(w.reasonFor(n)))
		}
	}
}

func (w *world) reasonFor(n *node) v1alpha1.Reason {
	if r := w.etcd.record(n.UID); r != nil {
		return r.Status.Reason
	}
	return ""
}

// isSettled says whether a Node may stay as it is for good: a live one with no marks, and a dead one with a record that truly says why.
func (w *world) isSettled(n *node) bool {
	if w.operator == nil {
		return false
	}
	if !n.abandoned() {
		return n.Marks == nodes.Marks{}
	}
	if n.Marks.Cordon || n.Marks.OutOfService {
		return false
	}
	r := w.etcd.record(n.UID)
	if r == nil || r.Status.Message == "" {
		return false
	}
	switch r.Status.Phase {
	case v1alpha1.PhaseHeld:
		return w.isTrulyHeld(n, &r.Status)
	case v1alpha1.PhaseWatching:
		return w.isTrueReason(n, r.Status.Reason)
	default:
		return false
	}
}

// isTrulyHeld says whether the truth bears out all of a dead Node's holds.
func (w *world) isTrulyHeld(n *node, status *v1alpha1.NodeCleanupStatus) bool {
	if len(status.Holds) == 0 || status.EarliestDeletion != nil {
		// Time will lift such a hold, so the Node has yet to settle.
		return false
	}
	claim := holdClaim{world: w, n: n, status: status, presumed: w.mayStayPresumed(n)}
	reason := existence.Decisive(status.Sources).Reason
	if existence.IsRefuted(reason) {
		if !w.isTrueReason(n, reason) {
			return false
		}
		// A verdict that the Node has refuted is no better than a presumption.
		claim.presumed = true
	}
	for _, hold := range status.Holds {
		if !claim.isTrue(hold) {
			return false
		}
	}
	return true
}

// mayStayPresumed says whether the evidence against a dead Node may never get better than a presumption. Only a missing id is better.
func (w *world) mayStayPresumed(n *node) bool {
	if !w.policies[n.pool].sources.hasCloud() {
		return true
	}
	hasID := n.nativeID() != "" || w.remembered(n) != nil
	return !hasID || w.hasHeir(n)
}

// holdClaim is a record's claim that a dead Node is held.
type holdClaim struct {
	world  *world
	n      *node
	status *v1alpha1.NodeCleanupStatus
	// presumed is true if the operator may have nothing better than a presumption.
	presumed bool
}

func (c holdClaim) isTrue(hold v1alpha1.Hold) bool {
	w := c.world
	n := c.n
	s := w.policies[n.pool]
	switch hold {
	case v1alpha1.HoldOptedOut:
		return n.OptOut.Always
	case v1alpha1.HoldVerdictRefuted, v1alpha1.HoldStaleProviderID:
		return w.isTrueReason(n, v1alpha1.Reason(hold))
	case v1alpha1.HoldAwaitingApproval:
		return s.mode == v1alpha1.ModeManual
	case v1alpha1.HoldControlPlane:
		return c.controlPlaneMustStay()
	case v1alpha1.HoldManagedElsewhere:
		return s.keepsManaged(n, c.presumed)
	case v1alpha1.HoldStorage:
		return c.storageIsAtRisk()
	case v1alpha1.HoldDisruptionBudget:
		return c.budgetStillCounts()
	case v1alpha1.HoldUnwitnessed:
		return c.requiredWitnessIsMissing()
	case v1alpha1.HoldSourceBlind:
		return w.cloudMissesReadyNode(n.pool)
	case v1alpha1.HoldHostAnswers:
		return c.anotherHostAnswers()
	case v1alpha1.HoldMassFailure:
		return c.massFailureLasts()
	default:
		return false
	}
}

func (c holdClaim) controlPlaneMustStay() bool {
	isLast := c.n.ControlPlane && !c.world.hasReadyControlPlane()
	return isLast || c.world.policies[c.n.pool].keepsControlPlane(c.n, c.presumed)
}

func (c holdClaim) budgetStillCounts() bool { return c.presumed && c.n.machine.has(strictBudget) }

func (c holdClaim) requiredWitnessIsMissing() bool {
	return !c.world.policies[c.n.pool].optionalWitness && c.world.lacksWitness(c.n)
}

func (c holdClaim) anotherHostAnswers() bool { return c.presumed && c.world.answersInPlaceOf(c.n) }

func (c holdClaim) storageIsAtRisk() bool {
	mayStillWrite := c.presumed || c.status.MassFailure != nil
	hasStorage := c.n.HasVolumes || c.n.hadVolumes || c.n.machine.has(localVolume)
	return mayStillWrite && hasStorage
}

func (c holdClaim) massFailureLasts() bool {
	if !c.presumed || c.status.MassFailure.EndedAt != nil {
		return false
	}
	if c.world.isAtFullStrength(c.n.pool) {
		return false
	}
	anotherIsDown := c.world.anyNode(func(other *node) bool { return other != c.n && !other.IsReady() })
	return anotherIsDown || c.world.mayHaveFaded(c.n.pool)
}

func (w *world) cloudMissesReadyNode(pool int) bool {
	return w.anyNode(func(n *node) bool {
		if n.pool != pool || !n.IsReady() {
			return false
		}
		sight, _ := w.cloudSight(pool, n)
		return sight == missing
	})
}

// lacksWitness says whether one of the Node's sources has no Ready Node of its policy, zone and project to show.
func (w *world) lacksWitness(n *node) bool {
	var inFirstProject, inSecondProject bool
	for _, other := range w.etcd.nodes {
		if !w.canWitness(other, n) {
			continue
		}
		if other.machine.has(secondProject) {
			inSecondProject = true
		} else {
			inFirstProject = true
		}
	}
	if w.policies[n.pool].sources == twoProjects {
		// Each project has a source of its own, and each source needs a witness.
		return !inFirstProject || !inSecondProject
	}
	return !inFirstProject && !inSecondProject
}

// canWitness says whether the sight of one Node shows that the source could have seen the suspect.
func (w *world) canWitness(witness, suspect *node) bool {
	if !witness.IsReady() || witness.pool != suspect.pool {
		return false
	}
	if !w.policies[suspect.pool].sources.hasCloud() {
		return true
	}
	if sight, _ := w.cloudSight(suspect.pool, witness); sight != seen {
		return false
	}
	if suspect.nativeID() == "" {
		// A list covers every zone.
		return true
	}
	sameZone := witness.machine.has(secondZone) == suspect.machine.has(secondZone)
	return witness.nativeID() != "" && sameZone
}

// isTrueReason says whether the truth bears out why a dead Node is only watched.
func (w *world) isTrueReason(n *node, reason v1alpha1.Reason) bool {
	switch reason {
	case v1alpha1.ReasonMachineRunning:
		return (w.hasHeir(n) || w.bmcShowsLookalike(n)) && !w.plainlySuperseded(n)
	case v1alpha1.ReasonNoSource:
		return !w.policies[n.pool].hasKeyFor(n)
	case v1alpha1.ReasonVerdictRefuted:
		return n.maligned || n.takenOver
	case v1alpha1.ReasonStaleProviderID:
		return n.maligned || n.takenOver || w.seemsTakenOver(n)
	default:
		return false
	}
}

// hasHeir says whether an existing machine has the Node's id, name or address, or is the one that the operator remembers.
func (w *world) hasHeir(n *node) bool {
	known := w.remembered(n)
	return w.anyMachine(func(m *machine) bool { return m.exists() && (n.answersTo(m) || m == known) })
}

// plainlySuperseded says whether the one machine that answers to the Node backs a Ready Node that came later.
func (w *world) plainlySuperseded(n *node) bool {
	s := w.policies[n.pool]
	if !s.sources.hasCloud() {
		successor := w.operator.successorOf(n)
		return successor != nil && successor.Created.After(w.heartbeatOf(n))
	}
	if s.sources.hasMembers() {
		return false
	}
	return w.anyNode(func(heir *node) bool {
		cameLater := heir.Created.After(w.heartbeatOf(n))
		if !heir.IsReady() || heir.pool != n.pool || !cameLater {
			return false
		}
		anotherAnswers := w.anyMachine(func(m *machine) bool { return m != heir.machine && m.exists() && n.answersTo(m) })
		return s.leadsBothToHeirsMachine(n, heir) && !anotherAnswers
	})
}

// leadsBothToHeirsMachine says whether the policy finds the heir's machine for both Nodes by the same key, which is the id or else the name.
func (s settings) leadsBothToHeirsMachine(n, heir *node) bool {
	m := heir.machine
	if n.nativeID() != "" || heir.nativeID() != "" {
		return n.nativeID() == m.id && heir.nativeID() == m.id
	}
	return m.name == n.machine.name && slices.Contains(s.keysFor(n), v1alpha1.MatchByName)
}

// seemsTakenOver says whether a namesake or a clone was created in the Node's lifetime. That cannot be told from a machine that took the Node over.
func (w *world) seemsTakenOver(n *node) bool {
	return w.anyMachine(func(m *machine) bool {
		isAlike := m.name == n.machine.name || m.uuid == n.machine.uuid
		if m == n.machine || !isAlike {
			return false
		}
		return m.created.After(n.Created) && m.created.Before(w.heartbeatOf(n))
	})
}

func (w *world) heartbeatOf(n *node) time.Time {
	heartbeat, _ := w.asDated(n).LastHeartbeat()
	return heartbeat
}
