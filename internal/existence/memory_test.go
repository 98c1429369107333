package existence_test

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

func TestMemoryChangesItsVersionOnlyWithItsContents(t *testing.T) {
	type stored = map[string]string
	start := stored{"a": "k1", "b": "k1 k2:stale"}
	for what, test := range map[string]struct {
		change func(*existence.Memory)
		want   stored
	}{
		"a new token":          {func(m *existence.Memory) { m.Add("a", "k1", "k2") }, stored{"a": "k1 k2", "b": start["b"]}},
		"a known token":        {func(m *existence.Memory) { m.Add("a", "k1") }, start},
		"no token":             {func(m *existence.Memory) { m.Add("c") }, start},
		"an import adds":       {func(m *existence.Memory) { m.Import(stored{"c": " k3  k4 "}) }, stored{"a": "k1", "b": start["b"], "c": "k3 k4"}},
		"dropping a Node":      {func(m *existence.Memory) { m.Drop("b") }, stored{"a": "k1"}},
		"dropping a stranger":  {func(m *existence.Memory) { m.Drop("c") }, start},
		"retaining some Nodes": {func(m *existence.Memory) { m.Retain(func(uid types.UID) bool { return uid == "a" }) }, stored{"a": "k1"}},
		"retaining all":        {func(m *existence.Memory) { m.Retain(func(types.UID) bool { return true }) }, start},
	} {
		var memory existence.Memory
		memory.Import(start)
		version := memory.Version()
		test.change(&memory)
		if got := memory.Export(10); !maps.Equal(got, test.want) || memory.Knows("b") != (test.want["b"] != "") {
			t.Errorf("%s: got %v, want %v", what, got, test.want)
		}
		if (memory.Version() == version) != maps.Equal(start, test.want) {
			t.Errorf("%s: the version went from %d to %d", what, version, memory.Version())
		}
	}
}

func TestExportLeavesOutFirstWhatASurveyWouldFindAgain(t *testing.T) {
	lasting := map[string]string{"refuted": "k", "stale": "k:stale", "both": "k:v1 k"}
	var memory existence.Memory
	memory.Import(map[string]string{"blind-1": "k:v1", "blind-2": "k:v1", "blind-3": "k:v1"})
	memory.Import(lasting)
	if got := memory.Export(3); !maps.Equal(got, lasting) {
		t.Errorf("got %v, want %v", got, lasting)
	}
	if got := memory.Export(5); len(got) != 5 {
		t.Errorf("got %v, want 5 Nodes", got)
	}
}

func TestOnlyTokensWithTheOldSuffixGetTheNewOne(t *testing.T) {
	var memory existence.Memory
	memory.Add("uid", "a", "b:old", "c:stale")
	before := memory.Version()
	if memory.ReplaceSuffix(":old", ":new"); memory.Export(1)["uid"] != "a b:new c:stale" || memory.Version() == before {
		t.Errorf("got %v", memory.Export(1))
	}
}

func TestForgettingATokenForgetsThoseThatExtendIt(t *testing.T) {
	var memory existence.Memory
	memory.Add("uid", "a", "a:stale", "b")
	clone := memory.Clone()
	if memory.Forget("uid", "a"); memory.Export(1)["uid"] != "b" || !clone.Has("uid", "a:stale") || memory.Lasting() != 1 {
		t.Errorf("got %v, and in the clone %v", memory.Export(1), clone.Export(1))
	}
}

func TestALossMarksEachNodeOnceForEachKindOfSource(t *testing.T) {
	var memory existence.Memory
	memory.Lose([]types.UID{"a", "b"})
	token := memory.LostToken("cloud")
	memory.Forget("a", token)
	if again := memory.LostToken("cloud"); again != token || memory.Has("a", token) || !memory.Has("b", token) || !memory.Has("a", memory.LostToken("other")) {
		t.Errorf("got %v", memory.Export(2))
	}
	if !existence.AreTokens(memory.Export(2)) || existence.AreTokens(map[string]string{"a": token[1:]}) {
		t.Error("whole tokens are not told from cut ones")
	}
}
