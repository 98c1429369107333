package plan

import "nodecleanup.dev/node-cleanup/internal/nodes"

// queue lets a forecast follow only the head of the Nodes that wait for each policy's rate limit.
// To check all of them in each hour would take time in the square of their number. The zero value is empty.
type queue struct {
	// head gives the policy of each Node that is followed, and heads counts those by policy.
	head  map[nodes.Key]string
	heads map[string]int
	rest  map[string][]nodes.Key
}

// join says whether the Node is among the first so many of its policy.
func (q *queue) join(key nodes.Key, policy string, first int) bool {
	if q.head == nil {
		*q = queue{map[nodes.Key]string{}, map[string]int{}, map[string][]nodes.Key{}}
	}
	switch {
	case q.head[key] != "":
	case q.heads[policy] < first:
		q.head[key], q.heads[policy] = policy, q.heads[policy]+1
	default:
		q.rest[policy] = append(q.rest[policy], key)
	}
	return q.head[key] != ""
}

// leave returns the Node that moves up in its place, if any.
func (q *queue) leave(key nodes.Key) (next nodes.Key, ok bool) {
	policy := q.head[key]
	if delete(q.head, key); policy == "" {
		return next, false
	}
	if len(q.rest[policy]) == 0 {
		q.heads[policy]--
		return next, false
	}
	next, q.rest[policy] = q.rest[policy][0], q.rest[policy][1:]
	q.head[next] = policy
	return next, true
}
