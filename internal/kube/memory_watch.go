package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Guard has the Memory written again whenever someone deletes its ConfigMap, until the context ends.
// save must bring on a Save. problemChanged is called when the watch begins or ceases to fail.
func (s *MemoryStore) Guard(ctx context.Context, save, problemChanged func()) {
	var stored *objectCache[*corev1.ConfigMap]
	ignoreEdits := func(_, _ *corev1.ConfigMap) bool { return false }
	stored = newObjectCache(ignoreEdits, func() {
		if _, exists := stored.named(MemoryName); exists {
			return
		}
		s.mu.Lock()
		s.dirty = true
		s.mu.Unlock()
		save()
	})

	api := s.Clientset.CoreV1().ConfigMaps(s.Namespace)
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, MemoryName).String()
	guard := &Watch{
		Synced:  make(chan struct{}),
		what:    "ConfigMap " + MemoryName,
		example: &corev1.ConfigMap{},
		store:   stored,
		list: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			defer cancel()
			return api.List(ctx, metav1.ListOptions{FieldSelector: byName})
		},
		open: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = byName
			return api.Watch(ctx, options)
		},
		onChange: func(failure error) {
			s.setWatchFailure(failure)
			problemChanged()
		},
	}
	guard.run(ctx)
}

func (s *MemoryStore) setWatchFailure(failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unguarded = ""
	if failure != nil {
		s.unguarded = "The memory would not be written again if it were deleted, since " + failure.Error() + "."
	}
}
