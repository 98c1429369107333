package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// MemoryName is the ConfigMap's name, in the operator's namespace.
	MemoryName = "node-cleanup-refuted"
	// lossTTL is how long a policy's status tells of a memory that was lost, and has since been made anew.
	lossTTL = 24 * time.Hour
)

// MemoryStore loads and saves a Memory.
type MemoryStore struct {
	Clientset kubernetes.Interface
	Namespace string
	Memory    *existence.Memory

	mu    sync.Mutex
	saved uint64
	// held is the digest of what the ConfigMap holds, or zero if that is not known.
	held [sha256.Size]byte
	// dirty is true if the ConfigMap must be written even though the Memory has not changed.
	dirty bool
	// frozen is true if a write might destroy what we could not read.
	frozen bool
	// loss is from the last Load, and shortfall from the last Save.
	loss, shortfall string
	lostAt          time.Time
	// unguarded is set while the watch of the ConfigMap fails.
	unguarded string
}

// Elsewhere is what the rest of the cluster tells of the memory.
type Elsewhere struct {
	Nodes    []*nodes.Node
	Records  []v1alpha1.NodeCleanup
	Policies []v1alpha1.NodeCleanupPolicy
}

func isRefuted(record v1alpha1.NodeCleanup) bool {
	return existence.IsRefuted(record.Status.Reason) || existence.IsRefuted(existence.Decisive(record.Status.Sources).Reason)
}

// showsMemory tells a memory that has gone missing from a first start.
func (e Elsewhere) showsMemory() bool {
	if slices.ContainsFunc(e.Records, isRefuted) {
		return true
	}
	return slices.ContainsFunc(e.Policies, func(p v1alpha1.NodeCleanupPolicy) bool { return p.Status.Identified > 0 })
}

// mayHaveRefuted returns all Nodes but those against which a Gone has counted.
func (e Elsewhere) mayHaveRefuted() (uids []types.UID) {
	counted := map[types.UID]bool{}
	for _, record := range e.Records {
		counted[record.Spec.NodeUID] = record.Status.Confirmations > 0 && !isRefuted(record)
	}
	for _, node := range e.Nodes {
		if !counted[node.UID] || node.IsReady() {
			uids = append(uids, node.UID)
		}
	}
	return uids
}

// Load adds what is stored to the Memory. What cannot be made out is no error: Problem tells of it.
func (s *MemoryStore) Load(ctx context.Context, elsewhere Elsewhere) error {
	stored, err := s.Clientset.CoreV1().ConfigMaps(s.Namespace).Get(ctx, MemoryName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if elsewhere.showsMemory() {
			s.finishLoad(damage{what: "is missing", refutedLost: true}, elsewhere)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the ConfigMap %s/%s: %w", s.Namespace, MemoryName, err)
	}
	found := decodeMemory(stored, s.Memory)
	s.finishLoad(found, elsewhere)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = digestOf(stored)
	return nil
}

// ReadMemory returns what the operator in that namespace has stored, for a command that changes none of it.
func (c *Client) ReadMemory(ctx context.Context, namespace string) (*existence.Memory, error) {
	store := &MemoryStore{Clientset: c.Clientset, Namespace: namespace, Memory: &existence.Memory{}}
	if err := store.Load(ctx, Elsewhere{}); err != nil {
		return nil, err
	}
	return store.Memory, nil
}

// GoWithout follows a Load that is not allowed.
func (s *MemoryStore) GoWithout(elsewhere Elsewhere) {
	s.finishLoad(damage{what: "may not be read; apply the operator's RBAC again, and restart it", refutedLost: true, keep: true}, elsewhere)
}

// finishLoad takes the Memory as saved. If the ConfigMap was damaged, it words the loss, and decides whether the ConfigMap is written again.
func (s *MemoryStore) finishLoad(d damage, elsewhere Elsewhere) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = s.Memory.Version()
	if d.what == "" {
		return
	}
	s.frozen = d.keep
	s.lostAt = time.Now()
	s.loss = fmt.Sprintf("The operator's memory, the ConfigMap %s/%s, %s. The machines of Ready Nodes are found again", s.Namespace, MemoryName, d.what)
	if d.keep {
		s.loss += ", but nothing is stored"
	} else {
		s.dirty = true
	}
	if d.refutedLost {
		s.Memory.Lose(elsewhere.mayHaveRefuted())
		s.loss += ". A Node that has not been seen running since is held as MemoryLost if a source calls it gone"
	}
	s.loss += "."
}

// Problem says what is wrong with the stored memory, or is empty.
func (s *MemoryStore) Problem() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.frozen && time.Since(s.lostAt) > lossTTL {
		return strings.TrimSpace(s.shortfall + " " + s.unguarded)
	}
	return strings.TrimSpace(s.loss + " " + s.shortfall + " " + s.unguarded)
}

// Save writes the Memory, if it has changed.
func (s *MemoryStore) Save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.Memory.Version()
	upToDate := version == s.saved && !s.dirty
	if s.frozen || upToDate {
		return nil
	}
	stored, leftOut := encodeMemory(s.Memory)
	if err := s.write(ctx, stored); err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", s.Namespace, MemoryName, err)
	}
	s.saved = version
	s.dirty = false
	s.shortfall = ""
	if leftOut {
		s.shortfall = fmt.Sprintf("The operator's memory is too large for the ConfigMap %s/%s. "+
			"A Node whose machine is left out, and which dies while the operator restarts, is found by its name or address alone.",
			s.Namespace, MemoryName)
	}
	return nil
}

// write stores the ConfigMap, unless it holds that already. Changes to the Memory can cancel out,
// as when a survey lifts a refutation just before a repeated pass adds it again.
func (s *MemoryStore) write(ctx context.Context, wanted *corev1.ConfigMap) error {
	digest := digestOf(wanted)
	if digest == s.held && !s.dirty {
		return nil
	}
	// A write that fails may have been stored all the same.
	s.held = [sha256.Size]byte{}
	api := s.Clientset.CoreV1().ConfigMaps(s.Namespace)
	_, err := api.Update(ctx, wanted, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(ctx, wanted, metav1.CreateOptions{})
	}
	if err == nil {
		s.held = digest
	}
	return err
}

func digestOf(stored *corev1.ConfigMap) [sha256.Size]byte {
	content, _ := json.Marshal([]any{stored.Data, stored.BinaryData}) // Maps of strings and bytes always encode, with sorted keys.
	return sha256.Sum256(content)
}
