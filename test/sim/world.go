package sim

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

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
	// recordsCreated numbers the records.
	recordsCreated int
	// cleanups end the operators' coroutines.
	cleanups []func()

	machines []*machine
	// current holds each slot's latest machine.
	current []*machine
	// policies holds each pool's settings as they are now, while the scenario keeps them as they began.
	policies []settings
	// rival is true while a second policy ties with the first pool's.
	rival bool
	// mostReady holds, for each pool, the most Ready Nodes that it has had.
	mostReady []int
	// secrets holds the version of each pool's Secret.
	secrets []int
	outlook outlook
	// calls counts the questions to the cloud, and cloudTurn is held for each.
	calls     int
	cloudTurn sync.Mutex
	// policyEdits counts the changes to any policy or Secret.
	policyEdits      int
	twins            []*twin
	controlPlaneSkew time.Duration

	etcd etcd
	storageState
	// watchLag is how late a change to a Node reaches the operator, and leaseWatchLag how late one to a Lease does.
	watchLag, leaseWatchLag time.Duration
	// lastPodCIDR numbers the range that was allocated last.
	lastPodCIDR int
	// removed holds each deleted Node as it last was.
	removed map[types.UID]*node
	// operator is nil while the operator is down, which lasts until downTill.
	operator *operator
	downTill time.Time
	// mishap, if set, breaks one of the coming writes.
	mishap *mishap
	ambush *ambush
	// hinderedTill is when the operator was last down, behind with its watches, refused a write or given other policies.
	hinderedTill time.Time

	tally     Tally
	violation *violation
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

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (w *world) anyNode(match func(*node) bool) bool { return slices.ContainsFunc(w.etcd.nodes, match) }

func (w *world) anyMachine(match func(*machine) bool) bool {
	return slices.ContainsFunc(w.machines, match)
}

func (w *world) nextSerial() int {
	w.serial++
	return w.serial
}

// runUntil plays on to that time since the start, or to the first violation.
func (w *world) runUntil(end time.Duration) {
	const maxTasks = 1_000_000
	w.RunUntil(epoch.Add(end), func() bool {
		w.tasks++
		if w.tasks > maxTasks {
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

// narrate adds a line to the history, if the play keeps one.
func (w *world) narrate(format string, args ...any) {
	if w.history == nil {
		return
	}
	line := fmt.Sprintf("%9s %s", w.Now().Sub(epoch), fmt.Sprintf(format, args...))
	*w.history = append(*w.history, line)
}

// newWorld returns a day-old, healthy cluster, with the scenario's faults yet to come.
func newWorld(s scenario, opts options) *world {
	w := &world{
		scenario:  s,
		Clock:     offline.NewClock(epoch.Add(-24 * time.Hour)),
		policies:  slices.Clone(s.pools),
		mostReady: make([]int, len(s.pools)),
		secrets:   make([]int, len(s.pools)),
		outlook:   outlook{wrongProject: make([]int, len(s.pools))},
		etcd:      etcd{memory: &existence.Memory{}},
		removed:   map[types.UID]*node{},
	}
	for _, place := range s.slots {
		m := w.newMachine(place)
		w.current = append(w.current, m)
		n := w.register(m)
		w.startRenewing(n, m)
		w.edit(n, func(summary *nodes.Node) {
			summary.Health = nodes.Ready
			summary.Labels = dedicatedPoolLabels[n.pool]
			summary.Taints = []corev1.Taint{dedicatedTaint}
		})
	}
	w.runUntil(0)

	// The options apply from here on, which keeps the first day out of the history.
	w.options = opts
	w.deploySets()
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
	w.settleClaims()
	return w
}
