package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// operator is all that a restart loses: the engine, and the caches that it reads.
type operator struct {
	*world
	nodes.Cache
	// inFlight counts the changes that have yet to reach the Cache. The last of them arrives at watchedTill.
	inFlight    int
	watchedTill time.Time
	// The Leases have a watch of their own, whose last change arrives at leasesWatchedTill.
	nodes.KeptLeases
	leasesWatchedTill time.Time

	engine    *engine.Engine
	scheduler scheduler
	life      context.Context
	stop      context.CancelFunc

	memory *existence.Memory
	// savedMemory is the version of the memory that is in etcd.
	savedMemory uint64
	// looks are what the sources have really shown. An answer's tags are indexes into this list.
	looks []look
	// weighed holds each Node's last answer, with the truth behind that answer.
	weighed map[types.UID]weighed
	// answered is true in a pass that has an answer.
	answered bool
	// leaseIsLast is true from a read of a Lease until any other request.
	leaseIsLast bool
}

type weighed struct {
	answer *existence.Answer
	truth  look
}

func (w *world) startOperator() {
	o := &operator{world: w, memory: w.etcd.memory.Clone(), weighed: map[types.UID]weighed{}}
	w.operator = o
	w.narrate("the operator starts")
	o.Cache.Clock = w.Now
	for _, n := range w.etcd.nodes {
		o.Put(n.Node)
	}
	for _, l := range w.etcd.leases {
		if l.keptFor != "" {
			o.PutLease(l.name, w.readingOf(l), w.Now())
		}
	}
	o.life, o.stop = context.WithCancel(context.Background())
	o.scheduler = scheduler{Scheduler: offline.NewScheduler(o.life, w.Clock, o.reconcile), operator: o}
	config := engine.Config{
		Cluster:   o,
		Sources:   o,
		Scheduler: o.scheduler,
		Memory:    o.memory,
		Observer:  engine.Observer{Weighing: o.weighing, Event: o.traceEvent},
	}
	o.engine = engine.Start(o.life, config, o.Records(""))
	o.OnChange = o.engine.NodeChanged
	o.OnLeaseChange = o.engine.LeaseChanged
	o.setPolicies()
}

// stopOperator keeps the operator down for that long. If outages overlap, the operator starts after the last.
func (w *world) stopOperator(span time.Duration) {
	w.narrate("the operator stops")
	w.tally.Restarts++
	if w.operator != nil {
		w.operator.stop()
	}
	w.operator = nil
	w.downTill = latest(w.downTill, w.Now().Add(span))
	w.hinder(w.downTill)
	w.etcd.loseUnrecordedDepartures(w.Now())
	w.After(span, func() {
		if w.operator == nil && !w.Now().Before(w.downTill) {
			w.startOperator()
		}
	})
}

func (o *operator) hasStopped() bool {
	w := o.world
	return w.operator != o
}

// isUpToDate says whether the operator has heard of every change to a Node, and has counted the Nodes since.
func (o *operator) isUpToDate() bool { return o.inFlight == 0 && !o.engine.Stale() }

// watch delivers a Node's changes in order, and late if the watch lags.
func (o *operator) watch(old, current *nodes.Node) {
	o.inFlight++
	o.watchedTill = latest(o.watchedTill, o.Now().Add(o.watchLag))
	if o.watchedTill.After(o.Now()) {
		o.hinder(o.watchedTill)
	}
	o.After(o.watchedTill.Sub(o.Now()), func() {
		o.inFlight--
		if o.hasStopped() {
			return
		}
		if current == nil {
			o.Remove(old)
		} else {
			o.Put(current)
		}
	})
}

// watchLease delivers the changes to the kept Leases in order, and late if that watch lags.
func (o *operator) watchLease(name string, reading nodes.Lease) {
	o.leasesWatchedTill = latest(o.leasesWatchedTill, o.Now().Add(o.leaseWatchLag))
	if o.leasesWatchedTill.After(o.Now()) {
		o.hinder(o.leasesWatchedTill)
	}
	o.After(o.leasesWatchedTill.Sub(o.Now()), func() {
		if !o.hasStopped() {
			o.PutLease(name, reading, o.Now())
		}
	})
}

func (o *operator) reconcile(key nodes.Key) time.Time {
	o.tally.Passes++
	o.answered = false
	result := o.engine.Reconcile(o.life, key)
	if errors.Is(result.Err, engine.ErrEndless) {
		o.violate(busyLoop, "a pass over %s never ends", key.Name)
	}
	usedUpAnswer := result.Err == nil || result.Answer != nil
	if o.answered && usedUpAnswer {
		o.noteAnswerFiled(key.UID, o.weighed[key.UID].truth)
	}
	if result.Err == nil {
		o.notePass(key.UID)
	}
	if result.WakeAt.IsZero() {
		return time.Time{}
	}
	// A pass takes no time here, so the clock would stand still if one could follow another at once.
	return latest(result.WakeAt, o.Now().Add(time.Millisecond))
}

// weighing lets the audit learn what the sources had really shown, when a pass takes up their answer.
func (o *operator) weighing(key nodes.Key, answer *existence.Answer) {
	o.answered = true
	// A pass that is repeated takes up the same answer again, whose tags are off by then.
	if o.weighed[key.UID].answer != answer {
		o.weighed[key.UID] = weighed{answer: answer, truth: o.takeTagsOff(answer)}
	}
	n := o.etcd.node(key.UID)
	if n == nil {
		return
	}
	truth := o.weighed[key.UID].truth
	if successor := o.successorOf(n); successor != nil {
		truth = truth.withSuccessor(n, successor, o.Now())
	}
	if n.retired {
		truth = truth.withRetirement(o.Now())
	}
	o.weighed[key.UID] = weighed{answer: answer, truth: truth}
	o.noteLook(key.UID, truth)
}

// takeTagsOff removes the checkers' tags from an answer, and returns the look that the tags stand for.
func (o *operator) takeTagsOff(answer *existence.Answer) look {
	isTag := func(v v1alpha1.SourceVerdict) bool { return v.Source == lookTag }
	var truth look
	for _, verdict := range answer.Sources {
		if isTag(verdict) {
			index := must(strconv.Atoi(verdict.Message))
			truth = truth.with(o.looks[index])
		}
	}
	truth.direct = answer.Direct
	answer.Sources = slices.DeleteFunc(answer.Sources, isTag)
	return truth
}

// scheduler runs each of the engine's workers as a coroutine, so that its calls can take time.
type scheduler struct {
	*offline.Scheduler
	operator *operator
}

type sleepKey struct{}

func (s scheduler) Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func()) {
	resume, end := iter.Pull(func(yield func(time.Time) bool) {
		ctx := context.WithValue(ctx, sleepKey{}, yield)
		for {
			wakeAt := step(ctx)
			if !yield(wakeAt) {
				return
			}
		}
	})
	s.operator.cleanups = append(s.operator.cleanups, s.operator.stop, end)
	return s.Scheduler.Repeat(ctx, func(context.Context) time.Time {
		at, _ := resume()
		return at
	})
}

// sleep lets the world go on for that long, while the worker of that context waits.
func (w *world) sleep(ctx context.Context, span time.Duration) {
	yield := ctx.Value(sleepKey{}).(func(time.Time) bool)
	until := w.Now().Add(span)
	for w.Now().Before(until) {
		if !yield(until) {
			return
		}
	}
}
