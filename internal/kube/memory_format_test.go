package kube

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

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
		"newer history":      {func(c *corev1.ConfigMap) { c.BinaryData[historyKey] = zipped(`{"format":2,"removals":{}}`) }, damage{what: "newer", refutedLost: true, keep: true}},
		"too much to unpack": {machines(func([]byte) []byte { return zipped(strings.Repeat(" ", maxMachinesUnpacked) + `{"format":1}`) }), damage{what: "its machines"}},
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
	for refuted, lost := range map[int]bool{maxRefuted: false, maxRefuted + 1: true} {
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
		if d := decodeMemory(stored, &read); size > corev1.MaxSecretSize || d.refutedLost != lost || read.Lasting() != maxRefuted || len(read.AllIdentities()) < 5000 {
			t.Errorf("%d bytes hold %d verdicts and %d machines: %+v", size, read.Lasting(), len(read.AllIdentities()), d)
		}
	}
}

func TestAMemoryThatUnpacksToMillionsOfEntriesIsRefusedCheaply(t *testing.T) {
	const many, maxAllocated = 3_000_000, 64 << 20
	for what, test := range map[string]struct{ key, start, entry, end string }{
		"empty machines": {machinesKey, `{"format":1,"nodes":{"uid":[`, `{},`, `{}]}}`},
		"tiny machines":  {machinesKey, `{"format":1,"nodes":{"uid":[`, `{"kind":"a"},`, `{"kind":"a"}]}}`},
		"empty Nodes":    {machinesKey, `{"format":1,"nodes":{`, `"uid":[],`, `"uid":[]}}`},
		"a long id":      {machinesKey, `{"format":1,"nodes":{"uid":[{"kind":"`, `aaaaaaaaaaaaaaaa`, `"}]}}`},
		"empty removals": {historyKey, `{"format":1,"removals":[`, `{},`, `{}]}`},
	} {
		packed := zipped(test.start + strings.Repeat(test.entry, many) + test.end)
		stored := &corev1.ConfigMap{Data: map[string]string{formatKey: "1"}, BinaryData: map[string][]byte{test.key: packed}}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := decodeMemory(stored, &existence.Memory{})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !strings.Contains(got.what, "damaged") || allocated > maxAllocated {
			t.Errorf("%s: got %+v, at a cost of %d MiB", what, got, allocated>>20)
		}
	}
}

func TestHistoryInFormat1OpensWhole(t *testing.T) {
	const format1 = `{"format":1,"watchedFrom":"2030-01-01T00:00:00Z",` +
		`"dates":{"a":{"transition":"2030-01-01T01:00:00Z","since":"2030-01-01T02:00:00Z"}},` +
		`"massFailures":{"a":"0001-01-01T00:00:00Z","b":"2030-01-01T03:00:00Z"},` +
		`"removals":[{"uid":"c","policy":"p","at":"2030-01-01T05:00:00Z","created":"2030-01-01T00:00:00Z","failedAt":"2030-01-01T04:00:00Z"},` +
		`{"uid":"d","policy":"p","at":"2030-01-01T06:00:00Z","failover":true}]}`
	at := func(hour int) time.Time { return time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC) }
	want := nodes.History{
		WatchedFrom:  at(0),
		Dates:        map[types.UID]nodes.Date{"a": {Transition: at(1), Since: at(2)}},
		MassFailures: map[types.UID]time.Time{"a": {}, "b": at(3)},
		Removals:     []nodes.Removal{{UID: "c", Policy: "p", At: at(5), Created: at(0), FailedAt: at(4)}, {UID: "d", Policy: "p", At: at(6), Failover: true}},
	}
	for what, packed := range map[string][]byte{"as it was stored": zipped(format1), "as it is written": packHistory(want)} {
		var read existence.Memory
		if d := decodeHistory(packed, &read); d != (damage{}) || !reflect.DeepEqual(read.History(), want) {
			t.Errorf("%s: got %+v, %+v", what, read.History(), d)
		}
	}
}

func TestTheLargestHistoryOpensAndLeavesRoomForTheMachines(t *testing.T) {
	history := nodes.History{Dates: map[types.UID]nodes.Date{}, MassFailures: map[types.UID]time.Time{}}
	for i := range 2 * maxHistoryEntries {
		at := time.Unix(1.9e9+int64(i)*7, int64(i)*7919000)
		failed := types.UID(uuid.NewSHA1(uuid.Nil, fmt.Append(nil, "failed", i)).String())
		deleted := types.UID(uuid.NewSHA1(uuid.Nil, fmt.Append(nil, "deleted", i)).String())
		history.Dates[failed] = nodes.Date{Transition: at.Truncate(time.Second), Since: at}
		history.MassFailures[failed] = at
		history.Removals = append(history.Removals, nodes.Removal{UID: deleted, Policy: strings.Repeat("p", 253), At: at, Created: at.Truncate(time.Hour), FailedAt: at.Truncate(time.Second)})
	}
	memory, read := memoryOf(12000, 100), &existence.Memory{}
	memory.SetHistory(history)
	stored, leftOut := encodeMemory(memory)
	d := decodeMemory(stored, read)
	if got := read.History().Removals; d != (damage{}) || leftOut || len(got) != maxHistoryEntries || got[0].UID != history.Removals[maxHistoryEntries].UID {
		t.Errorf("got %+v and %d removals; machines left out: %t", d, len(got), leftOut)
	}
}
