package nodes

import (
	"maps"
	"slices"
	"testing"
)

func TestLabelsThatShareAPrefixAreStoredOnceAndAllAreFound(t *testing.T) {
	set := map[string]string{"a": "1", "a-b": "2", "a.io/x": "3", "a/x": "", "a/y": "4", "z": "a/x"}
	labels := NewLabels(set)
	if got := maps.Collect(labels.All()); !maps.Equal(got, set) {
		t.Errorf("the labels are %v", got)
	}
	for key, want := range set {
		if got, found := labels.Lookup(key); !found || got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if labels.Has("a/z") || labels.Has("a.io") || labels.Has("4") {
		t.Error("a label that is not set was found")
	}
	if shared := NewLabels(map[string]string{"a/x": "", "a/y": "4"}); len(shared) != 1 || !slices.Contains(labels, shared[0]) {
		t.Error("two Nodes do not share a group of labels")
	}
}
