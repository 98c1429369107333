package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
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

var controlPlaneSkews = []time.Duration{-9 * time.Hour, -2 * time.Minute, 6 * time.Second, time.Hour}

func (s *scenario) addRareFaults(r *rand.Rand) {
	for range 2 {
		e := s.eventBesideAnother(r)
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
	case breakUndo:
		w.breakUndo(e)
	case keepDeleting:
		w.keepDeleting(e)
	case skewControlPlane:
		w.controlPlaneSkew = variantOf(e, controlPlaneSkews)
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

// noteForeignMiss notes that a live Node from another project refutes a miss, once the operator has had the time to read its Lease twice.
func (w *world) noteForeignMiss(c *checker, n *node) {
	const timeToNotice = 5 * time.Minute
	isMissed := n.machine.foreign && n.machine.noGet > 0
	if !isMissed || !n.renewing {
		return
	}
	// A source that is faulty, or that has found no machine at all, is forgiven its misses.
	seesOthers := w.anyNode(func(other *node) bool { return other.pool == c.pool && w.remembered(other) != nil })
	if !seesOthers || w.outlook.hasFault(c.pool) {
		return
	}
	renewingSince := n.renewed
	policyEdits := w.policyEdits
	w.After(timeToNotice, func() {
		undisturbed := w.operator == c.operator && w.policyEdits == policyEdits && n.pool == c.pool
		keptRenewing := n.renewing && n.renewed.Equal(renewingSince)
		if undisturbed && keptRenewing && n.machine.noGet > 0 {
			n.refuted = true
		}
	})
}

// twin is a machine of the twin project.
// The cloud lists a twin only while the operator has the means to tell the twin from the Node's own machine.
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
	pool := w.slots[e.target].pool
	cutOff := w.current[e.target]
	w.during(e.span, &w.outlook.wrongProject[pool])
	w.afflict(cutOff, &cutOff.cutOff, e.span)
	for _, n := range w.etcd.nodes {
		m := n.machine
		if n.pool != pool || m == cutOff {
			continue
		}
		if n.IsReady() && n.renewing && w.rememberedOnThisBoot(n) {
			t := &twin{of: n, pool: pool, machine: m, boots: m.boots, sources: w.policies[pool].sources}
			w.twins = append(w.twins, t)
			w.After(e.span, func() { w.twins = without(w.twins, t) })
		}
	}
	w.rotateSecret(pool)
	w.After(e.span, func() { w.rotateSecret(pool) })
}

// rememberedOnThisBoot says whether both the operator and its stored memory have found the Node's machine since the last boot.
func (w *world) rememberedOnThisBoot(n *node) bool {
	stored := w.etcd.memory.Recall(nil).Machine(n.Node)
	if stored == nil || !stored.Checked(n.Node) {
		return false
	}
	return w.machineOf(stored) == n.machine && w.remembered(n) == n.machine
}

// dropTwinsOfForgottenNodes follows a change after which a Node's twin could pass for its machine with any operator.
func (w *world) dropTwinsOfForgottenNodes() {
	w.twins = slices.DeleteFunc(w.twins, func(t *twin) bool {
		n := t.of
		sameNode := w.etcd.holds(n) && n.pool == t.pool && n.renewing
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
	pool := w.slots[e.target].pool
	w.etcd.fadeBegan = w.Now()
	w.etcd.readyBeforeFade = slices.DeleteFunc(slices.Clone(w.etcd.nodes), func(n *node) bool { return n.pool != pool || !n.IsReady() })
	struck := 0
	for i, place := range w.slots {
		// One Node stays, to be the witness.
		if place.pool != pool || i == e.target {
			continue
		}
		wait := fadePause * time.Duration(struck/2)
		struck++
		w.After(wait, func() {
			m := w.current[i]
			w.afflict(m, &m.cutOff, e.span-wait)
		})
	}
}
