package kube

import (
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

const (
	// MemoryName is the ConfigMap's name, in the operator's namespace.
	MemoryName = "node-cleanup-refuted"
	formatKey  = "format"
	format     = "1"
	// mostNodes keeps the ConfigMap under its limit of 1 MiB.
	mostNodes = 10000
)

// MemoryStore loads and saves a Memory.
type MemoryStore struct {
	Clientset kubernetes.Interface
	Namespace string
	Memory    *existence.Memory

	mu    sync.Mutex
	saved uint64
}

// Load adds what is stored to the Memory.
func (s *MemoryStore) Load(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.Clientset.CoreV1().ConfigMaps(s.Namespace).Get(ctx, MemoryName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("reading the ConfigMap %s/%s: %w", s.Namespace, MemoryName, err)
	case stored.Data[formatKey] != format:
		return fmt.Errorf("the ConfigMap %s/%s has the format %q, and this version reads only %q", s.Namespace, MemoryName, stored.Data[formatKey], format)
	}
	delete(stored.Data, formatKey)
	s.Memory.Import(stored.Data)
	s.saved = s.Memory.Version()
	return nil
}

// Save writes the Memory, if it has changed.
func (s *MemoryStore) Save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.Memory.Version()
	if version == s.saved {
		return nil
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: MemoryName, Labels: map[string]string{"app.kubernetes.io/name": "node-cleanup"}},
		Data:       map[string]string{formatKey: format},
	}
	maps.Copy(stored.Data, s.Memory.Export(mostNodes))
	api := s.Clientset.CoreV1().ConfigMaps(s.Namespace)
	_, err := api.Update(ctx, stored, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(ctx, stored, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", s.Namespace, MemoryName, err)
	}
	s.saved = version
	return nil
}
