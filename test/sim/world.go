package sim

import (
	"container/heap"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one scenario being played.
type world struct {
	scenario
	disarmed rule
	// history is nil unless the play is traced.
	history *[]string

	// calmFrom is when the last fault is over.
	calmFrom time.Duration

	now    time.Time
	agenda agenda
	serial int

	machines []*machine
	// current holds each slot's latest machine.
	current  []*machine
	policies []settings
	// rival is true while a second policy ties with the first pool's.
	rival   bool
	secrets []int
	outlook outlook

	etcd     etcd
	watchLag time.Duration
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
	memory  map[string]string
	// deletions are the audit's, for the rate limit, which cannot outlive the records.
	deletions []deletion
}

// record is a NodeCleanup, and the Node that its manifest describes.
type record struct {
	v1alpha1.NodeCleanup
	node node
}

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

type task struct {
	at     time.Duration
	serial int
	do     func()
}

// agenda is a heap of tasks, by time and then by order of arrival.
type agenda []*task

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}
func (a *agenda) Push(t any) { *a = append(*a, t.(*task)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) clock() time.Time { return w.now }

func (w *world) next() int { w.serial++; return w.serial }

func (w *world) after(wait time.Duration, do func()) {
	heap.Push(&w.agenda, &task{at: w.now.Sub(epoch) + max(wait, 0), serial: w.next(), do: do})
}

// runUntil plays on to that time since the start, or to the first violation.
func (w *world) runUntil(end time.Duration) {
	const mostTasks = 1_000_000
	for len(w.agenda) > 0 && w.agenda[0].at <= end && w.violation == nil {
		t := heap.Pop(&w.agenda).(*task)
		w.now = epoch.Add(t.at)
		if t.do(); w.serial > mostTasks {
			w.violate(busyLoop, "the operator never comes to rest")
		}
	}
	if w.violation == nil {
		w.now = epoch.Add(end)
	}
}

func (w *world) trace(format string, args ...any) {
	if w.history != nil {
		*w.history = append(*w.history, fmt.Sprintf("%9s ", w.now.Sub(epoch))+fmt.Sprintf(format, args...))
	}
}

// newWorld returns a day-old, healthy cluster, with the scenario's faults yet to come.
func newWorld(s scenario, disarmed rule, history *[]string) *world {
	w := &world{scenario: s, disarmed: disarmed, now: epoch.Add(-24 * time.Hour), policies: slices.Clone(s.pools), secrets: make([]int, len(s.pools))}
	w.outlook.wrongProject = make([]int, len(s.pools))
	for _, place := range s.slots {
		m := w.newMachine(place)
		w.current = append(w.current, m)
		n := w.register(m)
		n.attach(m, w.now)
		w.edit(n, func(summary *nodes.Node) { summary.Health = nodes.Ready })
	}
	w.now, w.history = epoch, history
	w.startOperator()
	for _, e := range s.events {
		w.after(e.at, func() { w.strike(e) })
		w.calmFrom = max(w.calmFrom, e.end())
	}
	return w
}

// play runs a scenario to its end.
func play(s scenario, disarmed rule, history *[]string) *world {
	w := newWorld(s, disarmed, history)
	w.settle()
	return w
}
