package nodes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// signOfLifeTerm spans two of node-problem-detector's heartbeats, which are five minutes apart.
const signOfLifeTerm = 11 * time.Minute

// SignOfLife is the newest heartbeat that an agent other than the kubelet has put in a silent Node's conditions.
type SignOfLife struct {
	Condition corev1.NodeConditionType
	// Stamp is by the host's clock.
	Stamp time.Time
	// SeenAt is when we last saw the heartbeat advance, or zero.
	SeenAt time.Time
}

// notFromAnAgent are the kubelet's own conditions, and those that controllers on other hosts keep up for a dead Node too.
var notFromAnAgent = []corev1.NodeConditionType{
	corev1.NodeReady,
	corev1.NodeMemoryPressure,
	corev1.NodeDiskPressure,
	corev1.NodePIDPressure,
	corev1.NodeNetworkUnavailable,
	// The leader of a k3s or RKE2 cluster reports on every etcd member.
	"EtcdIsVoter",
	"MaintenanceInProgress",
}

// signOfLifeIn returns nil if no condition has a heartbeat.
func signOfLifeIn(node *corev1.Node) *SignOfLife {
	var newest *SignOfLife
	for _, condition := range node.Status.Conditions {
		stamp := condition.LastHeartbeatTime.Time
		// Whoever sets a condition once gives it the same time for both.
		isHeartbeat := stamp.After(condition.LastTransitionTime.Time)
		if !isHeartbeat || slices.Contains(notFromAnAgent, condition.Type) {
			continue
		}
		if newest == nil || stamp.After(newest.Stamp) {
			newest = &SignOfLife{Condition: condition.Type, Stamp: stamp}
		}
	}
	return newest
}

// withSignOfLifeDated notes by our clock when the heartbeat advances. last is the same Node as it was last seen, or nil.
func (n *Node) withSignOfLifeDated(last *Node, now time.Time) *Node {
	if n.SignOfLife == nil || last == nil || last.SignOfLife == nil {
		return n
	}
	sign := *n.SignOfLife
	sign.SeenAt = last.SignOfLife.SeenAt
	if sign.Condition == last.SignOfLife.Condition && sign.Stamp.After(last.SignOfLife.Stamp) {
		sign.SeenAt = now
	}
	dated := *n
	dated.SignOfLife = &sign
	return &dated
}

// LastSignOfLife is when an agent last reported after the kubelet fell silent. It is zero if none has.
func (n *Node) LastSignOfLife(now time.Time) time.Time {
	sign := n.SignOfLife
	if sign == nil {
		return time.Time{}
	}
	if !sign.SeenAt.IsZero() {
		return sign.SeenAt
	}
	// After a restart the host's own clock is all there is, unless that is plainly wrong.
	if sign.Stamp.After(n.Transition) && sign.Stamp.Sub(now) <= signOfLifeTerm {
		return sign.Stamp
	}
	return time.Time{}
}

// ShowsLife says whether an agent on the host still reports, although the kubelet is silent.
func (n *Node) ShowsLife(now time.Time) bool {
	last := n.LastSignOfLife(now)
	return !last.IsZero() && now.Sub(last) <= signOfLifeTerm
}
