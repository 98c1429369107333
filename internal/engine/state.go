package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeState is what is known of a Node between two passes. A restart loses the state, which costs one extra check.
type nodeState struct {
	// question is the one whose answer is awaited or has just come in.
	question *question
	// answeredBy gave the last answer, which was asked for at askedAt.
	answeredBy      *activePolicy
	askedAt, goneAt time.Time
	// dependsOnSurvey is true if the last answer would change with the outcome of a survey.
	dependsOnSurvey bool

	// departed is a deleted Node's last state, until that is in its record.
	departed *nodes.Node
	// deleteSent is true from our delete until the record says Deleted.
	deleteSent bool
	// replaced is true from a change of systemUUID until a pass has announced the change.
	replaced bool

	failures Failures
	// failingPolicy names the policy whose status reports the failures.
	failingPolicy string
}

func (s *nodeState) isEmpty() bool {
	if s.question != nil || s.answeredBy != nil {
		return false
	}
	if s.departed != nil || s.deleteSent || s.replaced {
		return false
	}
	return s.failures == Failures{}
}

// states holds a nodeState only for the Nodes that need one, so a healthy Node takes no memory here.
type states struct {
	mu    sync.Mutex
	byKey map[nodes.Key]*nodeState
}

// update runs change on a Node's state under the lock, and drops a state that is left empty.
func (s *states) update(key nodes.Key, change func(*nodeState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.byKey[key]
	if state == nil {
		state = &nodeState{}
		s.byKey[key] = state
	}
	change(state)
	if state.isEmpty() {
		delete(s.byKey, key)
	}
}

// expireAnswers marks those of a policy's last answers that depend on a survey as out of date, and returns their Nodes in order.
func (s *states) expireAnswers(policyName string) []nodes.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []nodes.Key
	for key, state := range s.byKey {
		if state.answeredBy != nil && state.answeredBy.Name == policyName && state.dependsOnSurvey {
			state.askedAt = time.Time{}
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b nodes.Key) int { return cmp.Compare(a.UID, b.UID) })
	return keys
}
