package kube

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// pageTimeout bounds one page of a list, and openTimeout the wait for a watch to open.
	pageTimeout = time.Minute
	openTimeout = 30 * time.Second
	// overrunTimeout is how long a watch may outlast the time at which the API server was told to end it.
	overrunTimeout = 30 * time.Second

	// The pause before a failed watch starts again doubles from initialRelistPause to maxRelistPause, and is reset after relistReset.
	initialRelistPause = 500 * time.Millisecond
	maxRelistPause     = 10 * time.Second
	relistReset        = 2 * time.Minute
)

var (
	errNoAnswer   = fmt.Errorf("the API server did not answer within %s", openTimeout)
	errOverrun    = errors.New("the API server has stopped sending")
	errBrokenOpen = errors.New("the connection broke before the API server answered")
	errEndedEarly = errors.New("the watch ended as soon as it was opened")
)

// Watch keeps a store up to date, and knows when it does not. client-go's reflector alone only logs a failure, and
// its store goes on answering with what it last heard.
type Watch struct {
	// Synced is closed once the first list is in the store.
	Synced chan struct{}

	// what is the plural that messages use.
	what    string
	example runtime.Object
	store   cache.TransformingStore
	list    cache.ListWithContextFunc
	open    cache.WatchFuncWithContext

	syncOnce sync.Once
	// onChange is called when the watch begins or ceases to fail.
	onChange func(failure error)

	mu sync.Mutex
	// listed is true once the store holds a list that was read after the last failure.
	listed bool
	// stream is the open stream of events, or nil.
	stream  *watch.ProxyWatcher
	failure error
}

// IsCurrent says whether the store is hearing of every change. It is also false for the moment in which a watch is renewed.
func (w *Watch) IsCurrent() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listed && w.stream != nil
}

// Failure returns why the watch is failing, or nil.
func (w *Watch) Failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// run watches until the context ends. Each failure is followed by a new reflector, whose first list is a consistent read.
// A watch that was merely resumed would not tell when it has caught up.
func (w *Watch) run(ctx context.Context) {
	backoff := wait.Backoff{Duration: initialRelistPause, Cap: maxRelistPause, Factor: 2, Jitter: 0.5, Steps: 10}
	pauses := backoff.DelayWithReset(clock.RealClock{}, relistReset)
	const (
		// The first try does not wait, and each pause counts from the end of a try.
		immediate = true
		sliding   = true
	)
	_ = pauses.Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		err := w.listAndWatch(ctx)
		if ctx.Err() == nil {
			w.ended(err)
		}
		return false, nil
	})
}

// listAndWatch runs one reflector, and returns why that has ended.
func (w *Watch) listAndWatch(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	source := &cache.ListWatch{
		ListWithContextFunc: w.list,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return w.openStream(ctx, options, abort)
		},
	}
	store := listedStore{TransformingStore: w.store, watch: w}
	reflector := cache.NewReflectorWithOptions(source, w.example, store, cache.ReflectorOptions{Name: w.what})
	err := reflector.ListAndWatchWithContext(ctx)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if err != nil {
		return err
	}
	return errEndedEarly
}

func (w *Watch) openStream(ctx context.Context, options metav1.ListOptions, abort context.CancelCauseFunc) (watch.Interface, error) {
	unanswered := time.AfterFunc(openTimeout, func() { abort(errNoAnswer) })
	upstream, err := w.open(ctx, options)
	unanswered.Stop()
	if err != nil {
		// The reflector would retry some kinds of error by itself, for ever and unseen, so it only gets the text.
		return nil, errors.New(err.Error())
	}
	// client-go hides a broken connection behind an empty watch.
	if reflect.TypeOf(upstream) == reflect.TypeOf(watch.NewEmptyWatch()) {
		return nil, errBrokenOpen
	}

	events := make(chan watch.Event)
	stream := watch.NewProxyWatcher(events)
	w.update(func() { w.stream = stream })
	serverTimeout := time.Duration(*options.TimeoutSeconds) * time.Second
	overrun := time.AfterFunc(serverTimeout+overrunTimeout, func() { abort(errOverrun) })
	go func() {
		defer close(events)
		defer w.closed(stream)
		defer upstream.Stop()
		defer overrun.Stop()
		w.forward(upstream, stream, events, abort)
	}()
	return stream, nil
}

// forward passes events on to the reflector, until either side ends.
func (w *Watch) forward(upstream watch.Interface, stream *watch.ProxyWatcher, events chan<- watch.Event, abort context.CancelCauseFunc) {
	for {
		var event watch.Event
		var ok bool
		select {
		case event, ok = <-upstream.ResultChan():
		case <-stream.StopChan():
		}
		if !ok {
			return
		}
		if event.Type == watch.Error {
			err := apierrors.FromObject(event.Object)
			if w.IsCurrent() {
				abort(err)
				return
			}
			// The API server cannot stream the list. An error of no known kind makes the reflector ask for pages.
			event.Object = &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
			w.closed(stream)
		}
		select {
		case events <- event:
		case <-stream.StopChan():
			return
		}
	}
}

func (w *Watch) closed(stream *watch.ProxyWatcher) {
	w.update(func() {
		if w.stream == stream {
			w.stream = nil
		}
	})
}

func (w *Watch) ended(err error) {
	w.update(func() {
		w.listed = false
		w.stream = nil
		// The API server now and then asks a sound watch to list again.
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			w.failure = fmt.Errorf("the watch of the %s is failing: %s", w.what, text.Clip(text.Line(err.Error()), maxCauseLength))
		}
	})
}

// update changes the state, and tells of a failure that has begun or is over.
func (w *Watch) update(change func()) {
	w.mu.Lock()
	wasFailing := w.failure != nil
	change()
	if w.listed && w.stream != nil {
		w.failure = nil
	}
	failure := w.failure
	w.mu.Unlock()
	isFailing := failure != nil
	if isFailing != wasFailing {
		w.onChange(failure)
	}
}

// listedStore tells its Watch when a list is in.
type listedStore struct {
	cache.TransformingStore
	watch *Watch
}

func (s listedStore) Replace(objects []any, version string) error {
	if err := s.TransformingStore.Replace(objects, version); err != nil {
		return err
	}
	s.watch.update(func() { s.watch.listed = true })
	s.watch.syncOnce.Do(func() { close(s.watch.Synced) })
	return nil
}

// listInPages serves where the API server cannot stream a list. It keeps only what shrink returns of each item,
// whereas the reflector's own list would hold every item whole.
func listInPages[Item any, List runtime.Object](
	list func(context.Context, metav1.ListOptions) (List, error),
	shrink func(*Item) runtime.Object,
) cache.ListWithContextFunc {
	return func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternalversion.List{}
		page := func(ctx context.Context, options metav1.ListOptions) (List, error) {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			defer cancel()
			items, err := list(ctx, options)
			if err == nil {
				all.ResourceVersion, err = meta.NewAccessor().ResourceVersion(items)
			}
			return items, err
		}
		err := Each(ctx, page, metav1.ListOptions{}, func(item *Item) { all.Items = append(all.Items, shrink(item)) })
		return all, err
	}
}
