package controller

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeKey names one Node for good. Names alone get reused.
type nodeKey struct {
	Name string
	UID  types.UID
}

func keyOf(node *nodes.Node) nodeKey { return nodeKey{node.Name, node.UID} }

// memo is what is known of a Node between two passes. Losing it in a restart costs one extra check.
type memo struct {
	// question is the one whose answer is awaited or has just come in.
	question *question
	// pool gave the last answer, which was asked for at askedAt.
	pool            *pool
	askedAt, goneAt time.Time
	// surveyBound is true if that answer would change with the outcome of a survey.
	surveyBound bool

	// departed is a deleted Node's last state, until that is in its record.
	departed *nodes.Node
	// replaced is true from a change of systemUUID until it is announced.
	replaced bool

	// written is the record as we last wrote it, or nil if we deleted it. It stands
	// in for the cache for as long as that shows one of the overwritten versions.
	written     *v1alpha1.NodeCleanup
	overwritten []string
}

type question struct {
	pool    *pool
	basis   v1alpha1.Basis
	since   time.Time
	deleted bool
	answer  *existence.Answer
}

// fits says whether the answer would still be about this Node and policy as they are now.
func (q *question) fits(p *pool, node *nodes.Node, deleted bool) bool {
	return q.pool == p && node != nil && q.deleted == deleted && q.basis == lifecycle.BasisOf(node, "") && q.since.Equal(node.Since)
}

// freshest returns the record as it is, as far as we know.
func (m *memo) freshest(cached *v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	if slices.Contains(m.overwritten, versionOf(cached)) {
		return m.written
	}
	m.written, m.overwritten = nil, nil
	return cached
}

// noteDeletion drops our own copy of a record that is gone.
func (m *memo) noteDeletion(deleted *v1alpha1.NodeCleanup) {
	if m.written == nil || m.written.UID == deleted.UID {
		m.written, m.overwritten = nil, nil
	}
}

func versionOf(record *v1alpha1.NodeCleanup) string {
	if record == nil {
		return ""
	}
	return record.ResourceVersion
}

type memos struct {
	mu    sync.Mutex
	byKey map[nodeKey]*memo
}

// with runs do on a Node's memo, and drops the memo if that leaves nothing in it.
func (ms *memos) with(key nodeKey, do func(*memo)) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byKey == nil {
		ms.byKey = map[nodeKey]*memo{}
	}
	m := ms.byKey[key]
	if m == nil {
		m = &memo{}
		ms.byKey[key] = m
	}
	do(m)
	if m.question == nil && m.pool == nil && m.departed == nil && !m.replaced && m.overwritten == nil {
		delete(ms.byKey, key)
	}
}

// outdate marks a policy's last answers as out of date, and returns their Nodes.
func (ms *memos) outdate(policyName string) []nodeKey {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	var keys []nodeKey
	for key, m := range ms.byKey {
		if m.pool != nil && m.pool.Name == policyName && m.surveyBound {
			m.askedAt, keys = time.Time{}, append(keys, key)
		}
	}
	return keys
}
