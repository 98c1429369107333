package sim

import (
	"context"
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds what the audit knows of the machines that the operator remembers.

// remembered returns the machine that the operator remembers for a Node, or would if it started now.
func (w *world) remembered(n *node) *machine {
	cluster := make([]*nodes.Node, len(w.etcd.nodes))
	for i, other := range w.etcd.nodes {
		cluster[i] = other.Node
	}
	memory := w.etcd.memory
	if w.operator != nil {
		memory = w.operator.memory
	}
	return w.machineOf(memory.Recall(cluster).Machine(n.Node))
}

func (w *world) machineOf(identity *existence.Identity) *machine {
	if identity == nil {
		return nil
	}
	return find(w.machines, func(m *machine) bool { return m.id == identity.Machine && m.created.Unix() == identity.Created })
}

func (p provider) noteShown(m *machine, state infra.State) {
	with := [2]int{p.pool, p.secrets[p.pool]}
	if !slices.Contains(m.shownWith, with) {
		m.shownWith = append(m.shownWith, with)
	}
	if state == infra.StateRunning {
		m.shownIn = p.calls
		m.outlived = m.outlived || !m.exists()
	}
}

// vouchesForItself says whether the cloud is asked about a machine in the scope that once showed it.
func (w *world) vouchesForItself(m *machine, pool int) bool {
	return w.ids == namesAsIDs || slices.Contains(m.shownWith, [2]int{pool, w.secrets[pool]})
}

// watchedCloud lets the audit see which machine is looked for, and what the replies about a Node have held.
type watchedCloud struct {
	*match.Source
	world *world
}

func (c watchedCloud) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	defer c.world.beginCall()()
	defer c.world.auditCall(request)
	return c.Source.Observe(ctx, request)
}

func (c watchedCloud) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	defer c.world.beginCall()()
	for _, subject := range request.Subjects {
		if n := c.world.etcd.node(subject.Node.UID); n != nil {
			n.identifiedIn = c.world.calls
		}
	}
	defer c.world.auditCall(request.Request)
	return c.Source.Identify(ctx, request)
}

func (c watchedCloud) Takeovers(ctx context.Context, request existence.Request) []existence.Takeover {
	defer c.world.beginCall()()
	defer c.world.auditCall(request)
	return c.Source.Takeovers(ctx, request)
}

// beginCall has the sources of two projects, which the operator asks at once, take turns at the world.
func (w *world) beginCall() (end func()) {
	w.cloudTurn.Lock()
	w.calls++
	return w.cloudTurn.Unlock
}

func (w *world) auditCall(request existence.Request) {
	for _, subject := range request.Subjects {
		if n := w.etcd.node(subject.Node.UID); n != nil {
			w.auditSubject(n, subject)
		}
	}
}

func (w *world) auditSubject(n *node, subject existence.Subject) {
	known := w.machineOf(subject.Known)
	// A machine that nothing ties to the Node is one of many in a list.
	tiedToNode := n.machine == known || n.machine.id == n.ProviderID
	if tiedToNode && n.machine.shownIn == w.calls && !subject.Node.IsReady() {
		n.shownRunning = w.Now()
	}
	if known == nil || known.uuid == subject.Node.SystemUUID || known.id == n.ProviderID {
		return
	}
	// Nothing tells a machine from the dead one whose name and address it has, while the cloud shows only the dead one.
	if !known.outlived || !n.hasAddress(known.address) {
		w.violate(wrongMachine, "%s is looked for as %s of %s, which is not its machine", n.Name, known.id, known.created.Sub(epoch))
	}
}

// noteIdentified follows a look at some Ready Nodes, which may have lifted what they had refuted.
func (w *world) noteIdentified(r *checker) {
	for _, n := range w.etcd.nodes {
		if n.identifiedIn == w.calls && n.pool == r.pool {
			w.noteForeignMiss(r, n)
		}
		if sight, _ := w.sightOf(r, n); n.pool == r.pool && (sight == seen || w.hasOtherHeir(n)) {
			n.refuted = false
		}
	}
}

// permitted says whether the policy lets a dead Node go with no approval, given good enough evidence.
func (w *world) permitted(n *node) bool {
	s := w.policies[n.pool]
	if n.OptOut.Always || s.mode != v1alpha1.ModeAutomatic {
		return false
	}
	if n.Markers == karpenterMarkers && !s.deleteManaged {
		return false
	}
	if n.ControlPlane {
		anotherIsReady := w.anyNode(func(o *node) bool { return o.ControlPlane && o.IsReady() })
		if !s.deleteControlPlanes || !anotherIsReady {
			return false
		}
	}
	onlyClouds := s.sources.hasCloud() && !s.sources.hasMembers()
	return !onlyClouds || n.nativeID() != "" || s.keysFor(n) != nil
}

// The groups of dead Nodes whose share of cleanups is reported.
const (
	allDead           = "all"
	destroyed         = "machine destroyed"
	rejoined          = "machine runs on, under another Node"
	succeededByReady  = "machine runs on, under another Node that is Ready"
	stillRemembered   = "machine destroyed, and remembered to the end"
	rememberedAtDeath = "machine destroyed, and remembered when the Node fell silent"
	rememberedAtAll   = "machine destroyed or under another Node, and remembered to the end"
)

// tallyDead counts a dead Node that is deleted or, in the end, kept.
func (w *world) tallyDead(n *node, deleted bool) {
	cleaned := deleted && len(n.approved) == 0 && !n.goesByRetirement()
	if !cleaned && !w.permitted(n) {
		return
	}
	sources := string(w.policies[n.pool].sources)
	remembered := w.remembered(n) != nil
	runs := n.machine.exists()
	isIn := map[string]bool{
		allDead:               true,
		destroyed:             !runs,
		rejoined:              runs,
		succeededByReady:      runs && w.hasReadyNode(n.machine),
		stillRemembered:       remembered && !runs,
		rememberedAtDeath:     n.rememberedAtDeath && !runs,
		rememberedAtAll:       remembered,
		"sources: " + sources: true,
	}
	for group, in := range isIn {
		if in {
			count(&w.tally.Permitted, group)
			add(&w.tally.Cleaned, group, choose(cleaned, 1, 0))
		}
	}
	if !cleaned {
		count(&w.tally.Uncleaned, choose(runs, rejoined, destroyed)+": "+w.whyUncleaned(n))
	}
	if deleted {
		return
	}
	machine := "not remembered"
	if runs {
		machine = "under another Node"
	} else if remembered {
		machine = "remembered"
	}
	count(&w.tally.KeptPermitted, fmt.Sprintf("%s, %s: %s", sources, machine, w.reasonFor(n)))
}
