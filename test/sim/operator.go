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

// operator is all that a restart loses: the engine, and the Node cache that it reads.
type operator struct {
	*world
	// Cache is inFlight changes behind, the last of which arrives at watchedTill.
	nodes.Cache
	inFlight    int
	watchedTill time.Time

	engine    *engine.Engine
	scheduler scheduler
	life      context.Context
	stop      context.CancelFunc

	memory      *existence.Memory
	savedMemory uint64
	// looks are what the sources have really shown, and weighed which of that each Node's last answer is about.
	looks   []look
	weighed map[types.UID]weighed
	// answered is true in a pass that has an answer, and leaseIsLast from a read of a Lease until any other request.
	answered, leaseIsLast bool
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
	o.life, o.stop = context.WithCancel(context.Background())
	o.scheduler = scheduler{offline.NewScheduler(o.life, w.Clock, o.reconcile), o}
	o.engine = engine.Start(o.life, engine.Config{Cluster: o, Sources: o, Scheduler: o.scheduler, Memory: o.memory, Observer: engine.Observer{Weighing: o.weighing, Event: o.traceEvent}}, o.Records(""))
	o.OnChange = o.engine.NodeChanged
	o.setPolicies()
}

func (w *world) stopOperator(span time.Duration) {
	w.narrate("the operator stops")
	if w.tally.Restarts++; w.operator != nil {
		w.operator.stop()
	}
	w.operator, w.downTill = nil, latest(w.downTill, w.Now().Add(span))
	w.After(span, func() {
		if w.operator == nil && !w.Now().Before(w.downTill) {
			w.startOperator()
		}
	})
}

func latest(a, b time.Time) time.Time { return choose(b.After(a), b, a) }

// watch delivers a Node's changes in order, and late if the watch lags.
func (o *operator) watch(old, current *nodes.Node) {
	o.inFlight++
	o.watchedTill = latest(o.watchedTill, o.Now().Add(o.watchLag))
	o.After(o.watchedTill.Sub(o.Now()), func() {
		switch o.inFlight--; {
		case o.operator != o:
		case current == nil:
			o.Remove(old)
		default:
			o.Put(current)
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
	if o.answered && (result.Err == nil || result.Answer != nil) {
		o.noteAnswerFiled(key.UID, o.weighed[key.UID].truth)
	}
	if result.Err == nil {
		o.notePass(key.UID)
	}
	if result.WakeAt.IsZero() {
		return time.Time{}
	}
	return latest(result.WakeAt, o.Now().Add(time.Millisecond))
}

// weighing takes the checkers' tags off an answer, and so learns what the sources had really shown.
func (o *operator) weighing(key nodes.Key, answer *existence.Answer) {
	if o.answered = true; o.weighed[key.UID].answer != answer {
		var truth look
		answer.Sources = slices.DeleteFunc(answer.Sources, func(v v1alpha1.SourceVerdict) bool {
			if v.Source == lookTag {
				truth = truth.with(o.looks[must(strconv.Atoi(v.Message))])
			}
			return v.Source == lookTag
		})
		truth.direct = answer.Direct
		o.weighed[key.UID] = weighed{answer, truth}
	}
	o.noteLook(key.UID, o.weighed[key.UID].truth)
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
		for running := true; running; {
			running = yield(step(ctx))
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
	for until := w.Now().Add(span); w.Now().Before(until); {
		if !yield(until) {
			return
		}
	}
}
