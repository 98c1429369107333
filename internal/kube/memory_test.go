package kube

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func TestTheMemoryIsWrittenOnlyIfTheConfigMapMayDiffer(t *testing.T) {
	const uid = "uid"
	verdict := text.Digest("refuted")
	liftAndAdd := func(s *MemoryStore) {
		s.Memory.Forget(uid, verdict)
		s.Memory.Add(uid, verdict)
	}
	for name, test := range map[string]struct {
		change func(*testing.T, *MemoryStore, *fake.Clientset)
		writes int
	}{
		"a change": {
			change: func(_ *testing.T, s *MemoryStore, _ *fake.Clientset) { s.Memory.Add(uid, text.Digest("another")) },
			writes: 1,
		},
		"changes that cancel out": {
			change: func(_ *testing.T, s *MemoryStore, _ *fake.Clientset) { liftAndAdd(s) },
		},
		"a ConfigMap that was deleted": {
			change: func(_ *testing.T, s *MemoryStore, _ *fake.Clientset) { s.dirty = true },
			writes: 1,
		},
		"a change that is undone after its write has timed out": {
			change: func(t *testing.T, s *MemoryStore, clientset *fake.Clientset) {
				clientset.PrependReactor("update", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
					return true, nil, errors.New("timed out")
				})
				s.Memory.Forget(uid, verdict)
				if s.Save(t.Context()) == nil {
					t.Fatal("the write has not failed")
				}
				clientset.ReactionChain = clientset.ReactionChain[1:]
				s.Memory.Add(uid, verdict)
			},
			writes: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			earlier := &existence.Memory{}
			earlier.Add(uid, verdict)
			stored, _ := encodeMemory(earlier)
			stored.Namespace = "operator"
			clientset := fake.NewClientset(stored)
			store := &MemoryStore{Clientset: clientset, Namespace: stored.Namespace, Memory: &existence.Memory{}}
			if err := store.Load(t.Context(), Elsewhere{}); err != nil {
				t.Fatal(err)
			}

			test.change(t, store, clientset)
			clientset.ClearActions()
			if err := store.Save(t.Context()); err != nil {
				t.Fatal(err)
			}
			if got := len(clientset.Actions()); got != test.writes {
				t.Errorf("%d writes, want %d", got, test.writes)
			}
		})
	}
}
