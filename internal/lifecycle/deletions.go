package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Deletions tracks drains and recent deletions, failovers among them, for the rate limit and to take control planes one at a time.
// It is rebuilt from the records at start. The zero value is empty.
type Deletions struct {
	drains map[types.UID]string
	// draining counts those drains by policy.
	draining map[string]int
	// deletions holds each policy's deletions of the last hour, the oldest first.
	deletions map[string][]deletion
	counted   map[subject]bool
	// leaving names the control-plane Nodes that are being drained, or held by a finalizer.
	leaving map[types.UID]string
}

// subject tells a Node's failover from its deletion.
type subject struct {
	uid      types.UID
	failover bool
}

type deletion struct {
	subject
	at time.Time
}

// Note records a Node's status, which is nil if it has no record. The Node is nil once it is deleted.
func (l *Deletions) Note(uid types.UID, node *nodes.Node, status *v1alpha1.NodeCleanupStatus, now time.Time) {
	if l.drains == nil {
		*l = Deletions{
			drains: map[types.UID]string{}, draining: map[string]int{},
			deletions: map[string][]deletion{}, counted: map[subject]bool{}, leaving: map[types.UID]string{},
		}
	}
	l.FreePlace(uid)
	delete(l.leaving, uid)
	if status == nil {
		return
	}
	if status.Phase == v1alpha1.PhaseDraining {
		l.drains[uid] = status.Policy
		l.draining[status.Policy]++
	}
	if node != nil && node.ControlPlane && (status.Phase == v1alpha1.PhaseDraining || status.Reason == v1alpha1.ReasonFinalizerPending) {
		l.leaving[uid] = node.Name
	}

	recent := l.deletions[status.Policy]
	for len(recent) > 0 && now.Sub(recent[0].at) >= time.Hour {
		delete(l.counted, recent[0].subject)
		recent = recent[1:]
	}
	at, of := timeOf(status.DeletedAt), subject{uid, status.Phase == v1alpha1.PhaseFailedOver}
	if of.failover && status.Failover != nil {
		at = status.Failover.StartedAt.Time
	}
	if !status.DeletedByOther && now.Sub(at) < time.Hour && !l.counted[of] {
		l.counted[of] = true
		recent = slices.Insert(recent, firstAfter(recent, at), deletion{of, at})
	}
	l.deletions[status.Policy] = recent
}

// Leaving says whether the Node is a control plane that keeps the others waiting.
func (l *Deletions) Leaving(uid types.UID) bool { return l.leaving[uid] != "" }

// FreePlace gives up the place that a Node's drain takes under the rate limit.
func (l *Deletions) FreePlace(uid types.UID) {
	if policy, ok := l.drains[uid]; ok {
		l.draining[policy]--
		delete(l.drains, uid)
	}
}

func firstAfter(deletions []deletion, at time.Time) int {
	i, _ := slices.BinarySearchFunc(deletions, at, func(d deletion, at time.Time) int {
		if d.at.After(at) {
			return 1
		}
		return -1
	})
	return i
}

// exhausted says whether other Nodes have used up the policy's limit, and when a place comes free, if that is known.
func (l *Deletions) exhausted(policy string, uid types.UID, limit int, now time.Time) (bool, time.Time) {
	recent := l.deletions[policy]
	recent = recent[firstAfter(recent, now.Add(-time.Hour)):]
	used := len(recent) + l.draining[policy]
	if l.drains[uid] == policy {
		used--
	}
	if over := used - limit; over >= 0 && over < len(recent) {
		return true, recent[over].at.Add(time.Hour)
	}
	return used >= limit, time.Time{}
}

// controlPlaneLeaving names another control-plane Node that is on its way out, or returns "".
func (l *Deletions) controlPlaneLeaving(uid types.UID) string {
	first := ""
	for other, name := range l.leaving {
		if other != uid && (first == "" || name < first) {
			first = name
		}
	}
	return first
}
