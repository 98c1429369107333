package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// Guard has the Memory written again whenever someone deletes its ConfigMap, until the context ends. save must bring on a Save.
func (s *MemoryStore) Guard(ctx context.Context, save func()) {
	writeAgain := func(any) {
		s.mu.Lock()
		s.dirty = true
		s.mu.Unlock()
		save()
	}
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, MemoryName)
	stored, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(s.Clientset.CoreV1().RESTClient(), "configmaps", s.Namespace, byName),
		ObjectType:    &corev1.ConfigMap{},
		Handler:       cache.ResourceEventHandlerFuncs{DeleteFunc: writeAgain},
		Transform:     withoutData,
	})
	go informer.RunWithContext(ctx)
	// The ConfigMap may have gone between the Load and the watch's first list.
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && len(stored.ListKeys()) == 0 {
		writeAgain(nil)
	}
}

func withoutData(object any) (any, error) {
	if stored, ok := object.(*corev1.ConfigMap); ok {
		stored.Data = nil
		stored.BinaryData = nil
	}
	return object, nil
}
