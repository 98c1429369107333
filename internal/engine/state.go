package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeState is what is known of a Node between two passes. Losing it in a restart costs one extra check.
type nodeState struct {
	// question is the one whose answer is awaited or has just come in.
	question *question
	// answeredBy gave the last answer, which was asked for at askedAt.
	answeredBy      *activePolicy
	askedAt, goneAt time.Time
	// surveyBound is true if that answer would change with the outcome of a survey.
	surveyBound bool

	// departed is a deleted Node's last state, until that is in its record.
	departed *nodes.Node
	// replaced is true from a change of systemUUID until it is announced.
	replaced bool

	failures Failures
	// failingPolicy is the one that reports those.
	failingPolicy string
}

type question struct {
	policy  *activePolicy
	basis   v1alpha1.Basis
	since   time.Time
	deleted bool
	answer  *existence.Answer
}

// fits says whether the answer would still be about this Node and policy as they are now.
func (q *question) fits(p *activePolicy, node *nodes.Node, deleted bool) bool {
	return q.policy == p && node != nil && q.deleted == deleted && q.basis == lifecycle.BasisOf(node, "") && q.since.Equal(node.Since)
}

type states struct {
	mu    sync.Mutex
	byKey map[nodes.Key]*nodeState
}

// with runs do on a Node's state, and drops the state if that leaves nothing in it.
func (ss *states) with(key nodes.Key, do func(*nodeState)) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byKey[key]
	if s == nil {
		s = &nodeState{}
		ss.byKey[key] = s
	}
	if do(s); s.question == nil && s.answeredBy == nil && s.departed == nil && !s.replaced && s.failures == (Failures{}) {
		delete(ss.byKey, key)
	}
}

// outdate marks those of a policy's last answers that rest on a survey as out of date, and returns their Nodes in order.
func (ss *states) outdate(policyName string) []nodes.Key {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var keys []nodes.Key
	for key, s := range ss.byKey {
		if s.answeredBy != nil && s.answeredBy.Name == policyName && s.surveyBound {
			s.askedAt, keys = time.Time{}, append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b nodes.Key) int { return cmp.Compare(a.UID, b.UID) })
	return keys
}
