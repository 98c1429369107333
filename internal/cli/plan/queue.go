package plan

import "nodecleanup.dev/node-cleanup/internal/nodes"

// queue lets a forecast follow only the head of the Nodes that wait for each policy's rate limit.
// To check all of them in each hour would take time in the square of their number. The zero value is empty.
type queue struct {
	// followed gives the policy of each Node at the head.
	followed map[nodes.Key]string
	// followedCount counts those Nodes by policy.
	followedCount map[string]int
	// parked holds each policy's other Nodes, in the order in which they came.
	parked map[string][]nodes.Key
}

// join adds a Node, and says whether the Node is among the first headLength of its policy.
func (q *queue) join(key nodes.Key, policy string, headLength int) (atHead bool) {
	if q.followed == nil {
		q.followed = map[nodes.Key]string{}
		q.followedCount = map[string]int{}
		q.parked = map[string][]nodes.Key{}
	}
	if _, ok := q.followed[key]; ok {
		return true
	}
	if q.followedCount[policy] >= headLength {
		q.parked[policy] = append(q.parked[policy], key)
		return false
	}
	q.followed[key] = policy
	q.followedCount[policy]++
	return true
}

// leave takes a Node out of the head, and returns the Node that moves up in its place, if any.
func (q *queue) leave(key nodes.Key) (next nodes.Key, ok bool) {
	policy, atHead := q.followed[key]
	if !atHead {
		return nodes.Key{}, false
	}
	delete(q.followed, key)
	parked := q.parked[policy]
	if len(parked) == 0 {
		q.followedCount[policy]--
		return nodes.Key{}, false
	}
	next = parked[0]
	q.parked[policy] = parked[1:]
	q.followed[next] = policy
	return next, true
}
