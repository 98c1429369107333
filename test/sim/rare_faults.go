package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds the faults that only the seeds from firstRareSeed on have. The figures that are reported come from the seeds before.

const firstRareSeed = 2_000_000_000

const (
	// joinForeign adds a Node whose machine is in another project, and cuts it off a little later.
	joinForeign kind = "join from another project"
	// twinProject gives the pool the credential of a project whose machines have the same names and addresses, but for one that is cut off.
	twinProject kind = "twin project"
	// fadeOut cuts a pool's Nodes off in pairs, too far apart to count as failing together.
	fadeOut kind = "fade out"
	// skewControlPlane sets the clock wrong by which Nodes are marked Unknown.
	skewControlPlane kind = "skew the control plane's clock"
)

const (
	fadePause = 11 * time.Minute
	// longSpan outlasts every time-out and settleFor.
	longSpan = 150 * time.Minute
)

func (s *scenario) addRareFaults(r *rand.Rand) {
	for range 2 {
		beside := pick(r, s.events...)
		e := randomEvent(r, max(0, beside.at-10*time.Minute), beside.target, len(s.slots))
		e.kind = pick(r, joinForeign, twinProject, fadeOut, skewControlPlane)
		e.count = 1
		e.span += 30 * time.Minute
		if e.kind == fadeOut {
			e.span = longSpan + fadePause*time.Duration(len(s.slots)/2)
		}
		s.events = append(s.events, e)
	}
}

func (w *world) strikeRarely(e event) {
	switch e.kind {
	case joinForeign:
		w.joinForeign(e)
	case twinProject:
		w.useTwinProject(e)
	case fadeOut:
		w.fadeOut(e)
	case skewControlPlane:
		w.controlPlaneSkew = []time.Duration{-9 * time.Hour, -2 * time.Minute, 6 * time.Second, time.Hour}[e.variant%4]
		w.After(e.span, func() { w.controlPlaneSkew = 0 })
	}
}

func (w *world) joinForeign(e event) {
	m := w.newMachine(w.slots[e.target])
	m.foreign = true
	w.during(e.span, &m.noGet)
	w.during(e.span, &m.noList)
	w.boot(m, time.Minute)
	// The hourly survey would see the miss too, so the Node is cut off before that is due.
	const healthyFor = 10 * time.Minute
	w.After(healthyFor, func() { w.afflict(m, &m.cutOff, e.span-healthyFor) })
}

// noteForeignMiss notes that a live Node refutes a miss, once the operator has had the time to read its Lease twice.
func (w *world) noteForeignMiss(r *checker, n *node) {
	const timeToNotice = 5 * time.Minute
	seesOthers := w.anyNode(func(other *node) bool { return other.pool == r.pool && w.remembered(other) != nil })
	if !n.machine.foreign || n.machine.noGet == 0 || !n.renewing || !seesOthers || w.outlook.hasFault(r.pool) {
		return
	}
	renewingSince, edits := n.renewed, w.policyEdits
	w.After(timeToNotice, func() {
		undisturbed := w.operator == r.operator && w.policyEdits == edits && n.pool == r.pool
		if undisturbed && n.renewing && n.renewed.Equal(renewingSince) && n.machine.noGet > 0 {
			n.refuted = true
		}
	})
}

// twin is a machine of the twin project. It shows for as long as the operator has what it takes to tell it from the Node's own.
type twin struct {
	of   *node
	pool int
	// machine and boots are the Node's when the credential changed.
	machine *machine
	boots   int
	// sources is what the pool's policy asked when the credential changed. An edit makes the operator forget its machines.
	sources sourceSet
}

func (w *world) useTwinProject(e event) {
	pool, cutOff := w.slots[e.target].pool, w.current[e.target]
	w.during(e.span, &w.outlook.wrongProject[pool])
	w.afflict(cutOff, &cutOff.cutOff, e.span)
	for _, n := range w.etcd.nodes {
		m := n.machine
		if n.pool == pool && m != cutOff && n.IsReady() && n.renewing && w.rememberedOnThisBoot(n) {
			t := &twin{of: n, pool: pool, machine: m, boots: m.boots, sources: w.policies[pool].sources}
			w.twins = append(w.twins, t)
			w.After(e.span, func() { w.twins = without(w.twins, t) })
		}
	}
	w.rotateSecret(pool)
	w.After(e.span, func() { w.rotateSecret(pool) })
}

func (w *world) rememberedOnThisBoot(n *node) bool {
	stored := w.etcd.memory.Recall(nil).Machine(n.Node)
	return stored != nil && stored.Checked(n.Node) && w.machineOf(stored) == n.machine && w.remembered(n) == n.machine
}

// dropTwinsOfForgottenNodes follows a change after which a Node's twin could pass for its machine with any operator.
func (w *world) dropTwinsOfForgottenNodes() {
	w.twins = slices.DeleteFunc(w.twins, func(t *twin) bool {
		n := t.of
		sameNode := w.etcd.node(n.UID) == n && n.pool == t.pool && n.renewing
		sameBoot := n.machine == t.machine && n.machine.boots == t.boots
		return !sameNode || !sameBoot || w.policies[t.pool].sources != t.sources
	})
}

func (p provider) twinMachines() []infra.Machine {
	p.dropTwinsOfForgottenNodes()
	var machines []infra.Machine
	for _, t := range p.twins {
		if t.pool == p.pool && !p.second {
			listing := t.of.machine.listing
			listing.ID += "-twin"
			listing.UUID = ""
			listing.State = infra.StateRunning
			machines = append(machines, listing)
		}
	}
	return machines
}

func (w *world) fadeOut(e event) {
	pool, struck := w.slots[e.target].pool, 0
	w.etcd.fadeBegan = w.Now()
	w.etcd.readyBeforeFade = slices.DeleteFunc(slices.Clone(w.etcd.nodes), func(n *node) bool { return n.pool != pool || !n.IsReady() })
	for i, place := range w.slots {
		// One Node stays, to be the witness.
		if place.pool != pool || i == e.target {
			continue
		}
		wait := fadePause * time.Duration(struck/2)
		struck++
		w.After(wait, func() { w.afflict(w.current[i], &w.current[i].cutOff, e.span-wait) })
	}
}

// hasFaded says whether the Node's pool has under half of the Ready Nodes that it had before it began to fade.
func (w *world) hasFaded(n *node) bool {
	// A stamp from a clock that is far behind is believed if no operator saw the Node fail.
	seenToFail := func(n *node) bool { return n.IsReady() || !n.waitsFrom().Before(w.etcd.fadeBegan) }
	before, ready := 0, 0
	for _, other := range w.etcd.readyBeforeFade {
		exists := w.etcd.node(other.UID) == other
		if other.pool == n.pool && seenToFail(other) && (exists || other.deletedByOperator) {
			before++
		}
	}
	for _, other := range w.etcd.nodes {
		if other.pool == n.pool && other.IsReady() {
			ready++
		}
	}
	if n.Health != nodes.Silent || !seenToFail(n) || !slices.Contains(w.etcd.readyBeforeFade, n) {
		return false
	}
	return before-ready >= 3 && 2*ready < before
}

// mayHaveFaded says whether the pool has lost enough Nodes for the operator to call that a mass failure.
func (w *world) mayHaveFaded(pool int) bool {
	lost, ready := 0, 0
	for _, n := range w.etcd.nodes {
		if n.pool == pool && n.IsReady() {
			ready++
		}
	}
	for _, n := range w.removed {
		if n.deletedByOperator {
			lost++
		}
	}
	// The Node in question is lost too.
	return lost+1 >= 3 && lost+1 > ready
}
