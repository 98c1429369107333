package nodes

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"
)

// Labels are a Node's labels, in groups that share a prefix. A group is mostly the same on many Nodes, so it is interned whole.
// A Node with a hundred labels of Node Feature Discovery then costs no more than one without them.
type Labels []unique.Handle[labelGroup]

type labelGroup struct {
	prefix string
	// pairs holds each key and its value, with a NUL after each. No label can contain one.
	pairs string
}

func (g labelGroup) each(yield func(key, value string) bool) {
	for rest := g.pairs; rest != ""; {
		var key, value string
		key, rest, _ = strings.Cut(rest, "\x00")
		value, rest, _ = strings.Cut(rest, "\x00")
		if !yield(key, value) {
			return
		}
	}
}

// labelPrefix returns what comes before the slash. A key with no slash is a group of its own.
func labelPrefix(key string) string {
	prefix, _, _ := strings.Cut(key, "/")
	return prefix
}

// NewLabels interns a set of labels.
func NewLabels(set map[string]string) Labels {
	keys := slices.Sorted(maps.Keys(set))
	var labels Labels
	var pairs strings.Builder
	for i, key := range keys {
		pairs.WriteString(key)
		pairs.WriteByte(0)
		pairs.WriteString(set[key])
		pairs.WriteByte(0)

		prefix := labelPrefix(key)
		endsGroup := i+1 == len(keys) || labelPrefix(keys[i+1]) != prefix
		if endsGroup {
			group := labelGroup{prefix: prefix, pairs: pairs.String()}
			labels = append(labels, unique.Make(group))
			pairs.Reset()
		}
	}
	// The clone drops the spare capacity that append left, which every cached Node would keep.
	return slices.Clone(labels)
}

// All visits each label, in the order of the keys.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, handle := range l {
			for key, value := range handle.Value().each {
				if !yield(key, value) {
					return
				}
			}
		}
	}
}

// Lookup returns a label's value, and whether it is set.
func (l Labels) Lookup(key string) (string, bool) {
	prefix := labelPrefix(key)
	for _, handle := range l {
		group := handle.Value()
		if group.prefix != prefix {
			continue
		}
		for name, value := range group.each {
			if name == key {
				return value, true
			}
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
