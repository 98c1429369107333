package main

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
)

// watch prints the changes that the API server reports. It is the only source of the demo's outcomes.
type watch struct {
	screen *screen
	stop   func()

	mu sync.Mutex
	// last holds each object's words, by kind and name.
	last map[[2]string]string
	// seen holds the changes since the last call of follow, and shown says which to print.
	seen  []sighting
	shown func(sighting) (line, message bool)
}

func newWatch(screen *screen) *watch {
	return &watch{screen: screen, last: map[[2]string]string{}, shown: func(sighting) (line, message bool) { return false, false }}
}

func startWatch(ctx context.Context, cluster *controlplane.Cluster, screen *screen) (*watch, error) {
	informers, err := cache.New(cluster.Config, cache.Options{Scheme: cluster.Client.Scheme()})
	if err != nil {
		return nil, err
	}
	w := newWatch(screen)
	for _, kind := range []client.Object{&corev1.Node{}, &corev1.Pod{}, &storagev1.VolumeAttachment{}, &v1alpha1.NodeCleanup{}, &v1alpha1.NodeCleanupPolicy{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { w.note(describe(object, false)) },
			UpdateFunc: func(_, object any) { w.note(describe(object, false)) },
			DeleteFunc: func(object any) { w.note(describe(object, true)) },
		}); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = informers.Start(ctx) }) // If it fails, await says what never came.
	w.stop = func() { cancel(); running.Wait() }
	return w, nil
}

// follow forgets what was seen so far, and sets what to print from now on.
func (w *watch) follow(shown func(sighting) (line, message bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen, w.shown = nil, shown
}

// pause makes changes wait until resume is called.
func (w *watch) pause() (resume func()) {
	w.mu.Lock()
	return w.mu.Unlock
}

func (w *watch) note(s sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := [2]string{s.kind, s.name}
	if s.words == "" || w.last[key] == s.words {
		return
	}
	w.last[key], w.seen = s.words, append(w.seen, s)
	line, message := w.shown(s)
	if line {
		w.screen.line(s.kind, fmt.Sprintf("%-8s  %s", s.name, s.words))
	}
	if message {
		w.screen.quote(s.message)
	}
}

func (w *watch) sightings() []sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

// saw says whether a state has been seen since the last call of follow.
func (w *watch) saw(wanted state) bool {
	return slices.ContainsFunc(w.sightings(), func(s sighting) bool { return s.state == wanted })
}
