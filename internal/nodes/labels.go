package nodes

import (
	"cmp"
	"slices"
	"unique"
)

// Labels are a Node's labels. Most are the same on every Node, so they are interned.
type Labels []unique.Handle[[2]string]

// NewLabels interns a set of labels.
func NewLabels(set map[string]string) Labels {
	labels := make(Labels, 0, len(set))
	for key, value := range set {
		labels = append(labels, unique.Make([2]string{key, value}))
	}
	slices.SortFunc(labels, func(a, b unique.Handle[[2]string]) int { return cmp.Compare(a.Value()[0], b.Value()[0]) })
	return labels
}

// Lookup returns a label's value, and whether it is set.
func (l Labels) Lookup(key string) (string, bool) {
	for _, label := range l {
		if pair := label.Value(); pair[0] == key {
			return pair[1], true
		}
	}
	return "", false
}

// Has says whether a label is set.
func (l Labels) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get returns a label's value.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
