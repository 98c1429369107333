// Package fleet keeps a summary of every Node in memory, in place of an informer's full objects.
package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Change is a Node before and after. Old is nil for a new Node. For a deleted one, New is nil and Old is its last state.
type Change struct{ Old, New *nodes.Node }

// Fleet is the store of a Node reflector.
type Fleet struct {
	now      func() time.Time
	onChange func(Change)
	synced   chan struct{}
	syncOnce sync.Once

	mu     sync.RWMutex
	all    []*nodes.Node
	places map[string]int
}

// New returns an empty Fleet. onChange is called from one goroutine, after each change.
func New(now func() time.Time, onChange func(Change)) *Fleet {
	return &Fleet{now: now, onChange: onChange, synced: make(chan struct{}), places: map[string]int{}}
}

// Run watches the Nodes until the context ends.
func (f *Fleet) Run(ctx context.Context, clientset kubernetes.Interface) {
	// The typed client speaks protobuf, which decodes several times faster than JSON.
	api := clientset.CoreV1().Nodes()
	watcher := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, options)
		},
		WatchFuncWithContext: api.Watch,
	}
	cache.NewReflectorWithOptions(watcher, &corev1.Node{}, f, cache.ReflectorOptions{Name: "nodes"}).RunWithContext(ctx)
}

// Synced is closed once the first list is in.
func (f *Fleet) Synced() <-chan struct{} { return f.synced }

// Get returns the Node of that name, or nil.
func (f *Fleet) Get(name string) *nodes.Node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if i, ok := f.places[name]; ok {
		return f.all[i]
	}
	return nil
}

// Len returns the number of Nodes.
func (f *Fleet) Len() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.all)
}

// All returns every Node, in an order that seldom changes.
func (f *Fleet) All() []*nodes.Node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Clone(f.all)
}

// Summarise summarises a Node that was read directly, in agreement with the Fleet on when it became NotReady.
func (f *Fleet) Summarise(node *corev1.Node) *nodes.Node {
	return f.capSince(nodes.From(node))
}

// capSince dates a transition that lies in the future to when we first saw it.
func (f *Fleet) capSince(node *nodes.Node) *nodes.Node {
	now := f.now()
	if old := f.Get(node.Name); node.Since.After(now) && old != nil && old.UID == node.UID && old.Health == node.Health {
		return node.SeenAt(old.Since)
	}
	return node.SeenAt(now.Truncate(time.Microsecond))
}

// summary lets a reflector hold a summary while it streams the first list.
type summary struct{ node *nodes.Node }

func (s summary) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: s.node.Name} }

func summarise(object any) *nodes.Node {
	if s, ok := object.(summary); ok {
		return s.node
	}
	return nodes.From(object.(*corev1.Node))
}

// Transformer implements cache.TransformingStore.
func (f *Fleet) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return summary{summarise(object)}, nil }
}

// Add implements cache.ReflectorStore.
func (f *Fleet) Add(object any) error { return f.Update(object) }

// Update implements cache.ReflectorStore.
func (f *Fleet) Update(object any) error {
	node := f.capSince(summarise(object))
	old := f.Get(node.Name)
	if old != nil && old.UID != node.UID {
		f.remove(old)
		old = nil
	}
	f.mu.Lock()
	if old == nil {
		f.places[node.Name], f.all = len(f.all), append(f.all, node)
	} else {
		f.all[f.places[node.Name]] = node
	}
	f.mu.Unlock()
	f.onChange(Change{Old: old, New: node})
	return nil
}

// Delete implements cache.ReflectorStore.
func (f *Fleet) Delete(object any) error {
	f.remove(f.capSince(summarise(object)))
	return nil
}

func (f *Fleet) remove(node *nodes.Node) {
	f.mu.Lock()
	if i, ok := f.places[node.Name]; ok {
		last := len(f.all) - 1
		f.all[i], f.places[f.all[last].Name] = f.all[last], i
		f.all[last], f.all = nil, f.all[:last]
		delete(f.places, node.Name)
	}
	f.mu.Unlock()
	f.onChange(Change{Old: node})
}

// Replace implements cache.ReflectorStore.
func (f *Fleet) Replace(objects []any, _ string) error {
	listed := make(map[string]bool, len(objects))
	for _, object := range objects {
		node := summarise(object)
		listed[node.Name] = true
		_ = f.Update(summary{node}) // It never fails.
	}
	for _, node := range f.All() {
		if !listed[node.Name] {
			f.remove(node)
		}
	}
	f.syncOnce.Do(func() { close(f.synced) })
	return nil
}

// Resync implements cache.ReflectorStore.
func (f *Fleet) Resync() error { return nil }
