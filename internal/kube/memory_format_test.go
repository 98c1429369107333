package kube

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// memoryOf returns a memory of that many Nodes with a machine each, and that many with a refuted verdict.
func memoryOf(machines, refuted int) *existence.Memory {
	memory := &existence.Memory{}
	uid := func(i int) types.UID { return types.UID(uuid.NewSHA1(uuid.Nil, fmt.Append(nil, i)).String()) }
	for i := range machines {
		identity := existence.Identity{Kind: "hcloud", Source: "0a1b2c3d4e5f", Machine: fmt.Sprint("hcloud://", i), Created: int64(i), At: 1e9, FoundWith: "5f4e3d2c1b0a"}
		memory.Remember(uid(i), identity.For(&nodes.Node{SystemUUID: string(uid(i)), BootID: fmt.Sprint(i)}))
	}
	for i := range refuted {
		memory.Add(uid(i), text.Digest(fmt.Sprint(i)))
	}
	return memory
}

func zipped(json string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write([]byte(json))
	_ = writer.Close()
	return buffer.Bytes()
}

func TestTheStoredMemoryOpensWhole(t *testing.T) {
	memory, read := memoryOf(15000, 100), &existence.Memory{}
	stored, leftOut := encodeMemory(memory)
	if d := decodeMemory(stored, read); d != (damage{}) || leftOut || !reflect.DeepEqual(read.AllIdentities(), memory.AllIdentities()) || !maps.Equal(read.Export(1000), memory.Export(1000)) {
		t.Errorf("got %+v; left out: %t", d, leftOut)
	}
}

func TestMachinesInFormat1OpenWhole(t *testing.T) {
	const format1 = `{"format":1,"nodes":{"uid":[{"kind":"hcloud","source":"s","machine":"hcloud://7","uuid":"u","created":1,"at":2,"node":"n","boot":"b","foundWith":"f","witness":"credential"}]}}`
	want := []existence.Identity{{Kind: "hcloud", Source: "s", Machine: "hcloud://7", UUID: "u", Created: 1, At: 2, Node: "n", Boot: "b", FoundWith: "f", Witness: existence.SameCredential}}
	var read existence.Memory
	d := decodeMemory(&corev1.ConfigMap{Data: map[string]string{"format": "1"}, BinaryData: map[string][]byte{"machines.json.gz": zipped(format1)}}, &read)
	if got := read.Identities("uid"); d != (damage{}) || !slices.Equal(got, want) {
		t.Errorf("got %+v, %+v", got, d)
	}
}

func TestWhatADamagedMemoryLoses(t *testing.T) {
	machines := func(change func([]byte) []byte) func(*corev1.ConfigMap) {
		return func(c *corev1.ConfigMap) { c.BinaryData[machinesKey] = change(c.BinaryData[machinesKey]) }
	}
	for what, test := range map[string]struct {
		spoil func(*corev1.ConfigMap)
		want  damage
	}{
		"no machines":        {func(c *corev1.ConfigMap) { c.BinaryData = nil }, damage{}},
		"no format":          {func(c *corev1.ConfigMap) { delete(c.Data, formatKey) }, damage{what: "no format", refutedLost: true}},
		"a newer format":     {func(c *corev1.ConfigMap) { c.Data[formatKey] = "2" }, damage{what: "newer", refutedLost: true, keep: true}},
		"a cut verdict":      {func(c *corev1.ConfigMap) { c.Data["uid"] = "0a1b2c" }, damage{what: "a refuted verdict", refutedLost: true}},
		"newer machines":     {machines(func([]byte) []byte { return zipped(`{"format":2,"nodes":[]}`) }), damage{what: "newer", refutedLost: true, keep: true}},
		"cut machines":       {machines(func(b []byte) []byte { return b[:len(b)/2] }), damage{what: "its machines"}},
		"a wrong checksum":   {machines(func(b []byte) []byte { b[len(b)-5]++; return b }), damage{what: "its machines"}},
		"no gzip":            {machines(func([]byte) []byte { return []byte("{}") }), damage{what: "its machines"}},
		"too much to unpack": {machines(func([]byte) []byte { return zipped(strings.Repeat(" ", largestMachines) + `{"format":1}`) }), damage{what: "its machines"}},
	} {
		stored, _ := encodeMemory(memoryOf(10, 10))
		test.spoil(stored)
		var read existence.Memory
		got := decodeMemory(stored, &read)
		if !strings.Contains(got.what, test.want.what) || (got.what == "") != (test.want.what == "") || got.refutedLost != test.want.refutedLost || got.keep != test.want.keep {
			t.Errorf("%s: got %+v, want %+v", what, got, test.want)
		}
		if len(read.AllIdentities()) > 0 || !got.refutedLost && read.Lasting() != 10 {
			t.Errorf("%s: read %d machines and %d verdicts", what, len(read.AllIdentities()), read.Lasting())
		}
	}
}

func TestAMemoryThatIsTooLargeKeepsTheVerdictsFirstAndSaysSo(t *testing.T) {
	for refuted, lost := range map[int]bool{mostRefuted: false, mostRefuted + 1: true} {
		store := &MemoryStore{Clientset: fake.NewClientset(), Namespace: "ns", Memory: memoryOf(30000, refuted)}
		if err := store.Save(t.Context()); err != nil || !strings.Contains(store.Problem(), "too large") {
			t.Fatalf("got %v, and the problem %q", err, store.Problem())
		}
		stored, _ := store.Clientset.CoreV1().ConfigMaps("ns").Get(t.Context(), MemoryName, metav1.GetOptions{})
		size := len(stored.BinaryData[machinesKey])
		for key, value := range stored.Data {
			size += len(key) + len(value)
		}
		var read existence.Memory
		if d := decodeMemory(stored, &read); size > corev1.MaxSecretSize || d.refutedLost != lost || read.Lasting() != mostRefuted || len(read.AllIdentities()) < 5000 {
			t.Errorf("%d bytes hold %d verdicts and %d machines: %+v", size, read.Lasting(), len(read.AllIdentities()), d)
		}
	}
}
