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
	memory, cluster := w.etcd.memory, make([]*nodes.Node, len(w.etcd.nodes))
	for i, other := range w.etcd.nodes {
		cluster[i] = other.Node
	}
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
	if with := [2]int{p.pool, p.secrets[p.pool]}; !slices.Contains(m.shownWith, with) {
		m.shownWith = append(m.shownWith, with)
	}
	if state == infra.StateRunning {
		m.shownIn, m.outlived = p.calls, m.outlived || !m.exists()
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
	c.world.calls++
	defer c.world.auditCall(request)
	return c.Source.Observe(ctx, request)
}

func (c watchedCloud) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	c.world.calls++
	for _, subject := range request.Subjects {
		if n := c.world.etcd.node(subject.Node.UID); n != nil {
			n.identifiedIn = c.world.calls
		}
	}
	defer c.world.auditCall(request.Request)
	return c.Source.Identify(ctx, request)
}

func (c watchedCloud) Takeovers(ctx context.Context, request existence.Request) []existence.Takeover {
	c.world.calls++
	defer c.world.auditCall(request)
	return c.Source.Takeovers(ctx, request)
}

func (w *world) auditCall(request existence.Request) {
	for _, subject := range request.Subjects {
		n, known := w.etcd.node(subject.Node.UID), w.machineOf(subject.Known)
		if n == nil {
			continue
		}
		// A machine that nothing ties to the Node is one of many in a list.
		if m := n.machine; m.shownIn == w.calls && !subject.Node.IsReady() && (m == known || m.id == n.ProviderID) {
			n.shownRunning = w.Now()
		}
		if known == nil || known.uuid == subject.Node.SystemUUID || known.id == n.ProviderID {
			continue
		}
		// Nothing tells a machine from the dead one whose name and address it has, while the cloud shows only that.
		if !known.outlived || !n.hasAddress(known.address) {
			w.violate(wrongMachine, "%s is looked for as %s of %s, which is not its machine", n.Name, known.id, known.created.Sub(epoch))
		}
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
	hasSource := !s.sources.hasCloud() || s.sources.hasMembers() || n.nativeID() != "" || s.keysFor(n) != nil
	lastControlPlane := !w.anyNode(func(o *node) bool { return o.ControlPlane && o.IsReady() })
	return hasSource && !n.OptOut.Always && s.mode == v1alpha1.ModeAutomatic && (n.Manager == "" || s.deleteManaged) && (!n.ControlPlane || s.deleteControlPlanes && !lastControlPlane)
}

// The groups of dead Nodes whose share of cleanups is reported.
const (
	allDead           = "all"
	destroyed         = "machine destroyed"
	rejoined          = "machine runs on, under another Node"
	stillRemembered   = "machine destroyed, and remembered to the end"
	rememberedAtDeath = "machine destroyed, and remembered when the Node fell silent"
	rememberedAtAll   = "machine destroyed or under another Node, and remembered to the end"
)

// tallyDead counts a dead Node that is deleted or, in the end, kept.
func (w *world) tallyDead(n *node, deleted bool) {
	cleaned := deleted && len(n.approved) == 0
	if !cleaned && !w.permitted(n) {
		return
	}
	sources, remembered, runs := string(w.policies[n.pool].sources), w.remembered(n) != nil, n.machine.exists()
	for group, in := range map[string]bool{
		allDead: true, destroyed: !runs, rejoined: runs, "sources: " + sources: true,
		stillRemembered: remembered && !runs, rememberedAtDeath: n.rememberedAtDeath && !runs, rememberedAtAll: remembered,
	} {
		if in {
			count(&w.tally.Permitted, group)
			add(&w.tally.Cleaned, group, choose(cleaned, 1, 0))
		}
	}
	if !deleted {
		count(&w.tally.KeptPermitted, fmt.Sprintf("%s, %s: %s", sources, choose(runs, "under another Node", choose(remembered, "remembered", "not remembered")), w.reasonFor(n)))
	}
}
