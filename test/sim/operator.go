package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// operator is all that a restart loses. It mirrors internal/controller, with the API server's part played by the world.
type operator struct {
	*world
	pools []*pool
	set   policy.Set

	// fleet is the Node cache. It is inFlight changes behind, the last of which arrives at watchedTill.
	fleet       []*nodes.Node
	inFlight    int
	watchedTill time.Time

	memos       []*memo
	memory      *existence.Memory
	savedMemory uint64

	census        *lifecycle.Census
	stale, unsafe bool
	ledger        lifecycle.Ledger
	choresAt      time.Time
}

// memo is what is known of a Node between two passes.
type memo struct {
	name            string
	uid             types.UID
	question        *question
	pool            *pool
	askedAt, goneAt time.Time
	surveyBound     bool
	departed        *nodes.Node
	replaced        bool

	queuedAt, wakeAt time.Time
	pass             func()
}

func (w *world) startOperator() {
	o := &operator{world: w, memory: &existence.Memory{}}
	w.operator = o
	w.trace("the operator starts")
	for _, n := range w.etcd.nodes {
		o.fleet = append(o.fleet, n.Node)
	}
	o.memory.Import(w.etcd.memory)
	o.savedMemory = o.memory.Version()
	o.memory.Retain(func(uid types.UID) bool { return w.etcd.node(uid) != nil })
	for _, r := range w.etcd.records {
		o.ledger.Note(r.Spec.NodeUID, o.cached(r.Spec.NodeName), &r.Status, w.now)
	}
	o.refreshPools()
}

func (w *world) stopOperator(span time.Duration) {
	w.trace("the operator stops")
	w.tally.Restarts++
	w.operator, w.downTill = nil, latest(w.downTill, w.now.Add(span))
	w.after(span, func() {
		if w.operator == nil && !w.now.Before(w.downTill) {
			w.startOperator()
		}
	})
}

// later does something after a while, unless the operator has stopped by then.
func (o *operator) later(wait time.Duration, do func()) {
	o.after(wait, func() {
		if o.operator == o {
			do()
		}
	})
}

// remind keeps the earlier of two reminders, as a work queue does.
func (o *operator) remind(due *time.Time, at time.Time, do func()) {
	if at = latest(at, o.now); !due.IsZero() && !at.Before(*due) {
		return
	}
	*due = at
	o.after(at.Sub(o.now), func() {
		if o.operator == o && due.Equal(o.now) {
			*due = time.Time{}
			do()
		}
	})
}

func latest(a, b time.Time) time.Time { return choose(b.After(a), b, a) }

func (o *operator) cached(name string) *nodes.Node {
	return find(o.fleet, func(n *nodes.Node) bool { return n.Name == name })
}

func (o *operator) memo(n *nodes.Node) *memo {
	m := find(o.memos, func(m *memo) bool { return m.uid == n.UID })
	if m == nil {
		m = &memo{name: n.Name, uid: n.UID}
		m.pass = func() { o.reconcile(m) }
		o.memos = append(o.memos, m)
	}
	return m
}

func (o *operator) enqueue(m *memo) { o.remind(&m.queuedAt, o.now, m.pass) }

func needsPasses(n *nodes.Node) bool { return !n.IsReady() || n.Marks != nodes.Marks{} }

func (o *operator) enqueueSuspects() {
	for _, n := range o.fleet {
		if needsPasses(n) {
			o.enqueue(o.memo(n))
		}
	}
	for _, r := range o.etcd.records {
		o.enqueue(o.memo(r.node.Node))
	}
}

// watch delivers a Node's changes in order, and late if the watch lags.
func (o *operator) watch(old, current *nodes.Node) {
	o.inFlight++
	o.watchedTill = latest(o.watchedTill, o.now.Add(o.watchLag))
	o.later(o.watchedTill.Sub(o.now), func() {
		o.inFlight--
		o.nodeChanged(old, current)
	})
}

func (o *operator) nodeChanged(old, n *nodes.Node) {
	switch {
	case n == nil:
		o.fleet = without(o.fleet, old)
		o.memory.Drop(old.UID)
		o.memo(old).departed = old
		o.enqueue(o.memo(old))
		o.clusterChanged(old.IsReady() || old.ControlPlane)
		return
	case old == nil:
		o.fleet = append(o.fleet, n)
		for _, r := range o.etcd.records {
			if r.Spec.NodeName == n.Name {
				o.enqueue(o.memo(r.node.Node))
			}
		}
		o.clusterChanged(!n.IsReady())
	default:
		o.fleet[slices.Index(o.fleet, old)] = n
		if old.Health != n.Health || !old.Since.Equal(n.Since) || !slices.Equal(old.Labels, n.Labels) {
			o.clusterChanged(!n.IsReady() || old.IsReady())
		}
	}

	replaced := old != nil && old.SystemUUID != n.SystemUUID
	if replaced {
		o.memo(n).replaced = true
	}
	if replaced || needsPasses(n) || old != nil && !old.IsReady() {
		o.enqueue(o.memo(n))
	}
	if p := o.poolOf(n); p != nil && n.IsReady() && (old == nil || !old.IsReady()) {
		lacksWitness := slices.ContainsFunc(p.runners, func(r *runner) bool { return r.Trust().Asked == 0 && r.Claims(n) })
		if n.RestoredFrom != "" || o.memory.Knows(n.UID) || lacksWitness {
			p.requestSurvey()
		}
	}
}

func (o *operator) clusterChanged(unsafe bool) {
	o.stale, o.unsafe = true, o.unsafe || unsafe
	o.touch()
}

// touch asks for a round of housekeeping.
func (o *operator) touch() {
	o.remind(&o.choresAt, o.now.Add(time.Second), func() {
		if o.stale {
			o.takeCensus()
		}
		if o.saveMemory() != nil {
			o.touch()
		}
	})
}

func (o *operator) takeCensus() {
	if o.census == nil {
		o.census = &lifecycle.Census{}
	}
	var changed []*nodes.Node
	o.census, changed = o.census.Next(o.now, o.fleet, o.set)
	o.stale, o.unsafe = false, false
	for _, n := range changed {
		o.enqueue(o.memo(n))
	}
}

func (o *operator) saveMemory() error {
	if o.memory.Version() == o.savedMemory {
		return nil
	}
	return o.write(func() { o.etcd.memory, o.savedMemory = o.memory.Export(10000), o.memory.Version() })
}

// mishap makes one write fail, or kills the operator just before it.
type mishap struct {
	writesLeft int
	fatal      bool
	downFor    time.Duration
}

func (o *operator) write(do func()) error {
	if m := o.mishap; m != nil && o.now.Sub(epoch) < o.calmFrom {
		if m.writesLeft--; m.writesLeft < 0 {
			if o.mishap = nil; m.fatal {
				o.stopOperator(m.downFor)
			}
			return errUnavailable
		}
	}
	do()
	return nil
}
