package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestStoredPoliciesAndRecordsOpenWhole(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("testdata/stored/v1alpha1.yaml")
	testbed.Must(t, err)
	for document := range strings.SplitSeq(string(file), "\n---\n") {
		stored := &unstructured.Unstructured{}
		testbed.Must(t, yaml.Unmarshal([]byte(document), stored))

		// As dry runs, since the policies select other tests' Nodes. Strict validation refuses a field that the CRD would drop.
		testbed.Must(t, bed.Client.Create(t.Context(), stored.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict")))
		typed, err := bed.Client.Scheme().New(stored.GroupVersionKind())
		testbed.Must(t, err)
		testbed.Must(t, yaml.UnmarshalStrict([]byte(document), typed))

		var want, got map[string]any
		encoded, err := json.Marshal(typed)
		testbed.Must(t, err)
		testbed.Must(t, json.Unmarshal(encoded, &got))
		testbed.Must(t, yaml.Unmarshal([]byte(document), &want))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", stored.GetName(), diff)
		}
	}
}

func TestStoredRefutationsOpenWholeAndAnUnknownFormatIsReported(t *testing.T) {
	pool := newEmptyPool(t)
	refuted := map[string]string{"5f1c09aa-b2e4-4710-87c3-000000000007": "0a1b2c3d4e5f 5f4e3d2c1b0a:stale 0a1b2c3d4e5f:99aabbccddee"}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: kube.MemoryName}, Data: map[string]string{"format": "1"}}
	maps.Copy(stored.Data, refuted)
	pool.Create(stored)

	store := &kube.MemoryStore{Clientset: bed.Clientset, Namespace: stored.Namespace, Memory: &existence.Memory{}}
	testbed.Must(t, store.Load(t.Context(), kube.Elsewhere{}))
	if diff := cmp.Diff(refuted, store.Memory.Export(10)); diff != "" {
		t.Error(diff)
	}

	testbed.Update(pool, stored, func(c *corev1.ConfigMap) { c.Data["format"] = "99" })
	if err := store.Load(t.Context(), kube.Elsewhere{}); err != nil || !strings.Contains(store.Problem(), "newer release (format 99)") {
		t.Errorf("a format of the future gives %v, and the problem %q", err, store.Problem())
	}
}
