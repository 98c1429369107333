package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// settle plays the faults, and then the calm until the third invariant holds. Time alone must not be what keeps a Node.
func (w *world) settle() {
	const lastLook = 24 * time.Hour
	for end := w.calmFrom + 25*time.Minute; ; end += 20 * time.Minute {
		if w.runUntil(end); w.violation != nil {
			return
		}
		unsettled := find(w.etcd.nodes, func(n *node) bool { return !w.settled(n) })
		if unsettled == nil {
			break
		}
		if end >= lastLook {
			w.violate(choose(unsettled.abandoned(), deadStays, markStays), "%s stays, with the marks %+v and the reason %q", unsettled.Name, unsettled.Marks, w.reasonFor(unsettled))
			return
		}
	}
	for _, n := range w.etcd.nodes {
		if n.abandoned() {
			w.tallyDead(n, false)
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

func (w *world) settled(n *node) bool {
	if w.operator == nil || !n.abandoned() {
		return w.operator != nil && n.Marks == nodes.Marks{}
	}
	r := w.etcd.record(n.UID)
	switch {
	case r == nil || r.Status.Message == "" || n.Marks.Cordon || n.Marks.OutOfService:
		return false
	case r.Status.Phase == v1alpha1.PhaseHeld:
		return w.isTrueHold(n, r)
	}
	return r.Status.Phase == v1alpha1.PhaseWatching && w.isTrueReason(n, r.Status.Reason)
}

func (w *world) anyNode(match func(*node) bool) bool { return slices.ContainsFunc(w.etcd.nodes, match) }

// isTrueHold says whether the truth bears out all of the record's holds. One that time will lift does not count.
func (w *world) isTrueHold(n *node, r *record) bool {
	s := w.policies[n.pool]
	// An id that is missing is better evidence than a presumption.
	presumed := !s.sources.hasCloud() || n.nativeID() == "" && w.remembered(n) == nil || w.hasHeir(n)
	// So is one that the Node has not refuted.
	if reason := existence.Decisive(r.Status.Sources).Reason; existence.IsRefuted(reason) {
		if !w.isTrueReason(n, reason) {
			return false
		}
		presumed = true
	}
	for _, hold := range r.Status.Holds {
		var applies bool
		switch hold {
		case v1alpha1.HoldOptedOut:
			applies = n.OptOut.Always
		case v1alpha1.HoldVerdictRefuted, v1alpha1.HoldStaleProviderID:
			applies = w.isTrueReason(n, v1alpha1.Reason(hold))
		case v1alpha1.HoldAwaitingApproval:
			applies = s.mode == v1alpha1.ModeManual
		case v1alpha1.HoldControlPlane:
			applies = n.ControlPlane && (!s.deleteControlPlanes || presumed || !w.anyNode(func(o *node) bool { return o.ControlPlane && o.IsReady() }))
		case v1alpha1.HoldManagedElsewhere:
			applies = n.Manager != "" && (!s.deleteManaged || presumed)
		case v1alpha1.HoldStorage:
			applies = (presumed || r.Status.MassFailure != nil) && (n.HasVolumes || n.hadVolumes || n.machine.has(localVolume))
		case v1alpha1.HoldDisruptionBudget:
			applies = presumed && n.machine.has(strictBudget)
		case v1alpha1.HoldUnwitnessed:
			applies = !s.optionalWitness && w.lacksWitness(n)
		case v1alpha1.HoldSourceBlind:
			applies = w.anyNode(func(o *node) bool {
				sight, _ := w.cloudSight(n.pool, o)
				return o.pool == n.pool && o.IsReady() && sight == missing
			})
		case v1alpha1.HoldMassFailure:
			othersLost := w.anyNode(func(o *node) bool { return o != n && !o.IsReady() }) || w.mayHaveFaded(n.pool)
			applies = presumed && r.Status.MassFailure.EndedAt == nil && othersLost
		}
		if !applies {
			return false
		}
	}
	return len(r.Status.Holds) > 0 && r.Status.EarliestDeletion == nil
}

// lacksWitness says whether one of the Node's sources has no Ready Node of its policy, zone and project to show.
func (w *world) lacksWitness(n *node) bool {
	s := w.policies[n.pool]
	witnessIn := func(second bool) bool {
		return w.anyNode(func(o *node) bool {
			if !o.IsReady() || o.pool != n.pool || !s.sources.hasCloud() {
				return o.IsReady() && o.pool == n.pool
			}
			sight, _ := w.cloudSight(n.pool, o)
			sameZone := n.nativeID() == "" || o.nativeID() != "" && o.machine.has(secondZone) == n.machine.has(secondZone)
			return sight == seen && sameZone && (s.sources != twoProjects || o.machine.has(secondProject) == second)
		})
	}
	return !witnessIn(false) || !witnessIn(true)
}

// hasHeir says whether an existing machine has the Node's id, name or address.
func (w *world) hasHeir(n *node) bool {
	known := w.remembered(n)
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.exists() && (n.answersTo(m) || m == known) })
}

// plainlySuperseded says whether the one machine that answers to the Node backs a Ready Node that came later.
func (w *world) plainlySuperseded(n *node) bool {
	s := w.policies[n.pool]
	return !s.sources.hasMembers() && w.anyNode(func(heir *node) bool {
		m := heir.machine
		matches := n.nativeID() == m.id && heir.nativeID() == m.id ||
			n.nativeID()+heir.nativeID() == "" && m.name == n.machine.name && slices.Contains(s.keysFor(n), v1alpha1.MatchByName)
		sole := !slices.ContainsFunc(w.machines, func(other *machine) bool { return other != m && other.exists() && n.answersTo(other) })
		return matches && sole && heir.IsReady() && heir.pool == n.pool && heir.Created.After(w.heartbeatOf(n))
	})
}

func (w *world) heartbeatOf(n *node) time.Time {
	heartbeat, _ := w.asDated(n).LastHeartbeat()
	return heartbeat
}

func (w *world) isTrueReason(n *node, reason v1alpha1.Reason) bool {
	switch reason {
	case v1alpha1.ReasonMachineRunning:
		return w.hasHeir(n) && !w.plainlySuperseded(n)
	case v1alpha1.ReasonNoSource:
		return n.nativeID() == "" && w.policies[n.pool].keysFor(n) == nil
	case v1alpha1.ReasonVerdictRefuted:
		return n.maligned || n.takenOver
	case v1alpha1.ReasonStaleProviderID:
		// A namesake that is older than the Node's silence cannot be told from a machine that took it over.
		return n.maligned || n.takenOver || slices.ContainsFunc(w.machines, func(m *machine) bool {
			return m != n.machine && m.name == n.machine.name && m.created.After(n.Created) && m.created.Before(w.heartbeatOf(n))
		})
	}
	return false
}
