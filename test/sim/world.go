package sim

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rule names a safeguard that a play can take from the product, to show that the audit notices.
type rule string

const (
	leaseVeto   rule = "the Lease veto"
	witnessRule rule = "the witness rule"
	countReset  rule = "the reset of the count"
)

// options say how a scenario is played. The zero value plays the product as it is, and takes no notes.
type options struct {
	disarmed rule
	// only, if set, is the one invariant that is checked. The play goes on past a breach of any other.
	only invariant
	// history, if set, receives the story of the play, for a person to read.
	history *[]string
	// trace, if set, receives each of the operator's requests.
	trace *trace
}

// world is one scenario being played.
type world struct {
	scenario
	options

	// calmFrom is when the last fault is over.
	calmFrom time.Duration

	*offline.Clock
	// serial numbers the objects, and tasks counts what the clock has run.
	serial, tasks int
	// cleanups end the operators' coroutines.
	cleanups []func()

	machines []*machine
	// current holds each slot's latest machine.
	current  []*machine
	policies []settings
	// rival is true while a second policy ties with the first pool's.
	rival   bool
	secrets []int
	outlook outlook
	// calls counts the questions to the cloud.
	calls int
	// policyEdits counts the changes to any policy or Secret.
	policyEdits      int
	twins            []*twin
	controlPlaneSkew time.Duration

	etcd     etcd
	watchLag time.Duration
	// removed holds each deleted Node as it last was.
	removed map[types.UID]*node
	// operator is nil while it is down.
	operator *operator
	downTill time.Time
	// mishap befalls a coming write.
	mishap *mishap

	tally     Tally
	violation *violation
}

// etcd is all that a restore rolls back.
type etcd struct {
	nodes   []*node
	records []*record
	memory  *existence.Memory
	// deletions are the audit's, for the rate limit, which cannot outlive the records.
	deletions []deletion
	// readyBeforeFade holds the Nodes of the pool that last began to fade out.
	readyBeforeFade []*node
	fadeBegan       time.Time
}

type record = v1alpha1.NodeCleanup

func (e etcd) clone() etcd {
	e.nodes, e.records, e.deletions = slices.Clone(e.nodes), slices.Clone(e.records), slices.Clone(e.deletions)
	for i, n := range e.nodes {
		e.nodes[i] = new(*n)
		e.nodes[i].looks = slices.Clone(n.looks)
	}
	for i, r := range e.records {
		e.records[i] = new(*r)
	}
	return e
}

func find[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (e *etcd) named(name string) *node {
	return find(e.nodes, func(n *node) bool { return n.Name == name })
}

func (e *etcd) node(uid types.UID) *node {
	return find(e.nodes, func(n *node) bool { return n.UID == uid })
}

func (e *etcd) record(uid types.UID) *record {
	return find(e.records, func(r *record) bool { return r.Spec.NodeUID == uid })
}

func (w *world) next() int { w.serial++; return w.serial }

// runUntil plays on to that time since the start, or to the first violation.
func (w *world) runUntil(end time.Duration) {
	const mostTasks = 1_000_000
	w.RunUntil(epoch.Add(end), func() bool {
		if w.tasks++; w.tasks > mostTasks {
			w.violate(busyLoop, "the operator never comes to rest")
		}
		return w.violation != nil
	})
}

func (w *world) close() {
	for _, cleanup := range w.cleanups {
		cleanup()
	}
}

func (w *world) narrate(format string, args ...any) {
	if w.history != nil {
		*w.history = append(*w.history, fmt.Sprintf("%9s ", w.Now().Sub(epoch))+fmt.Sprintf(format, args...))
	}
}

// newWorld returns a day-old, healthy cluster, with the scenario's faults yet to come.
func newWorld(s scenario, opts options) *world {
	w := &world{scenario: s, Clock: offline.NewClock(epoch.Add(-24 * time.Hour)), removed: map[types.UID]*node{}, policies: slices.Clone(s.pools), secrets: make([]int, len(s.pools))}
	w.etcd.memory = &existence.Memory{}
	w.outlook.wrongProject = make([]int, len(s.pools))
	for _, place := range s.slots {
		m := w.newMachine(place)
		w.current = append(w.current, m)
		n := w.register(m)
		n.attach(m, w.Now())
		w.edit(n, func(summary *nodes.Node) { summary.Health = nodes.Ready })
	}
	w.runUntil(0)
	w.options = opts
	w.startOperator()
	for _, e := range s.events {
		w.After(e.at, func() { w.strike(e) })
		w.calmFrom = max(w.calmFrom, e.end())
	}
	return w
}

// play runs a scenario to its end.
func play(s scenario, opts options) *world {
	w := newWorld(s, opts)
	defer w.close()
	w.settle()
	return w
}
