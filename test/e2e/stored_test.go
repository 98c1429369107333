package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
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

// storedDocuments returns the objects of those kinds that a fixture holds, as YAML.
func storedDocuments(t *testing.T, path string, kinds ...string) []string {
	t.Helper()
	file, err := os.ReadFile(path)
	testbed.Must(t, err)
	var documents []string
	for document := range strings.SplitSeq(string(file), "\n---\n") {
		var header metav1.TypeMeta
		testbed.Must(t, yaml.Unmarshal([]byte(document), &header))
		if slices.Contains(kinds, header.Kind) {
			documents = append(documents, document)
		}
	}
	if len(documents) == 0 {
		t.Fatalf("%s holds no %v", path, kinds)
	}
	return documents
}

func TestStoredPoliciesAndRecordsOpenWhole(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"testdata/stored/v1alpha1.yaml", "../disaster/testdata/f89a4f4.yaml", "../disaster/testdata/0574fda.yaml"} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, document := range storedDocuments(t, path, "NodeCleanupPolicy", "NodeCleanup") {
				expectOpensWhole(t, document)
			}
		})
	}
}

func expectOpensWhole(t *testing.T, document string) {
	t.Helper()
	stored := &unstructured.Unstructured{}
	testbed.Must(t, yaml.Unmarshal([]byte(document), stored))

	// As a dry run, since the policies select other tests' Nodes. Strict validation refuses a field that the CRD would drop.
	candidate := stored.DeepCopy()
	// Another test's policy may have the stored name.
	candidate.SetName("stored-" + stored.GetName())
	testbed.Must(t, bed.Client.Create(t.Context(), candidate, client.DryRunAll, client.FieldValidation("Strict")))
	typed, err := bed.Client.Scheme().New(stored.GroupVersionKind())
	testbed.Must(t, err)
	testbed.Must(t, yaml.UnmarshalStrict([]byte(document), typed))

	var want, got map[string]any
	encoded, err := json.Marshal(typed)
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(encoded, &got))
	testbed.Must(t, yaml.Unmarshal([]byte(document), &want))
	if stored.GetKind() == "NodeCleanupPolicy" {
		dropImpliedZeros(want, got)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%s", stored.GetName(), diff)
	}
}

// dropImpliedZeros removes the zeros that only one of a policy's two forms spells out.
func dropImpliedZeros(stored, read map[string]any) {
	const zero = float64(0)

	// The Go type leaves out a priority of zero, and the CRD's default puts it back.
	storedSpec, _ := stored["spec"].(map[string]any)
	if storedSpec["priority"] == zero {
		delete(storedSpec, "priority")
	}

	// A count that a later release has added reads as zero.
	storedStatus, _ := stored["status"].(map[string]any)
	readStatus, _ := read["status"].(map[string]any)
	maps.DeleteFunc(readStatus, func(field string, value any) bool {
		_, wasStored := storedStatus[field]
		return !wasStored && value == zero
	})
}

func TestStoredMachinesAndRefutedVerdictsOpenWhole(t *testing.T) {
	pool := newEmptyPool(t)
	stored := &corev1.ConfigMap{}
	testbed.Must(t, yaml.UnmarshalStrict([]byte(storedDocuments(t, "../disaster/testdata/0574fda.yaml", "ConfigMap")[0]), stored))
	// The suite's operator has the ConfigMap in its own namespace.
	stored.Namespace = pool.Name
	pool.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}})
	pool.Create(stored)

	store := &kube.MemoryStore{Clientset: bed.Clientset, Namespace: stored.Namespace, Memory: &existence.Memory{}}
	testbed.Must(t, store.Load(t.Context(), kube.Elsewhere{}))
	if problem := store.Problem(); problem != "" {
		t.Error(problem)
	}

	wantRefuted := maps.Clone(stored.Data)
	delete(wantRefuted, "format")
	if diff := cmp.Diff(wantRefuted, store.Memory.Export(len(stored.Data))); diff != "" {
		t.Errorf("the refuted verdicts (-stored +read):\n%s", diff)
	}

	var machines struct{ Nodes map[string]any }
	unzipped, err := gzip.NewReader(bytes.NewReader(stored.BinaryData["machines.json.gz"]))
	testbed.Must(t, err)
	testbed.Must(t, json.NewDecoder(unzipped).Decode(&machines))
	var read map[string]any
	encoded, err := json.Marshal(store.Memory.AllIdentities())
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(encoded, &read))
	if diff := cmp.Diff(machines.Nodes, read); diff != "" {
		t.Errorf("the machines (-stored +read):\n%s", diff)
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
