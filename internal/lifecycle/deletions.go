package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Deletions tracks what the operator is doing and has done to Nodes: for the rate limit, to take control planes
// one at a time, and to tell how many Nodes a policy has lost. It is rebuilt from the History and the records at start.
type Deletions struct {
	// drains holds the drains under way, each as the removal that it is about to become.
	drains map[types.UID]nodes.Removal
	// places names the policy under whose rate limit each drain has a place. draining holds, by policy, when each of those began.
	places   map[types.UID]string
	draining map[string]map[types.UID]time.Time
	// removals holds each policy's deletions and failovers, the oldest first.
	removals map[string][]*removal
	booked   map[removalKey]*removal
	// leaving names the control-plane Nodes that are being drained, or held by a finalizer.
	leaving    map[types.UID]string
	failedOver map[types.UID]bool
}

type removal struct {
	nodes.Removal
	// labels say which policy would govern the Node now. They are nil until the Node or its record has shown them.
	labels nodes.Labels
}

type removalKey struct {
	uid      types.UID
	failover bool
	at       int64
}

// keyOf leaves out the time of a deletion. A Node is deleted once, but each try to record that has a time of its own.
func keyOf(r nodes.Removal) removalKey {
	if !r.Failover {
		return removalKey{uid: r.UID}
	}
	return removalKey{uid: r.UID, failover: true, at: r.At.UnixMicro()}
}

// NewDeletions returns the Deletions that go on from a History.
func NewDeletions(history nodes.History) *Deletions {
	d := &Deletions{
		drains:     map[types.UID]nodes.Removal{},
		places:     map[types.UID]string{},
		draining:   map[string]map[types.UID]time.Time{},
		removals:   map[string][]*removal{},
		booked:     map[removalKey]*removal{},
		leaving:    map[types.UID]string{},
		failedOver: map[types.UID]bool{},
	}
	for _, past := range history.Removals {
		d.book(&removal{Removal: past})
	}
	return d
}

// Note records a Node's status, which is nil if it has no record. Of node and departed, the one that does not apply is nil.
// It says whether it has learnt more of a removal.
func (d *Deletions) Note(uid types.UID, node, departed *nodes.Node, status *v1alpha1.NodeCleanupStatus, now time.Time) (learnt bool) {
	if d.booked == nil {
		*d = *NewDeletions(nodes.History{})
	}
	d.FreePlace(uid)
	delete(d.drains, uid)
	delete(d.leaving, uid)
	delete(d.failedOver, uid)
	if status == nil {
		return false
	}
	if node != nil && node.ControlPlane && isLeaving(status) {
		d.leaving[uid] = node.Name
	}
	if node == nil {
		node = departed
	}
	switch {
	case status.Phase == v1alpha1.PhaseDraining:
		d.drains[uid] = deletionOf(uid, node, status)
		d.takePlace(uid, status)
	case status.Phase == v1alpha1.PhaseFailedOver && status.Failover != nil:
		d.failedOver[uid] = true
		failover := nodes.Removal{UID: uid, Policy: status.Policy, At: status.Failover.StartedAt.Time, Failover: true}
		return d.noteRemoval(failover, node, now)
	case status.DeletedAt != nil && !status.DeletedByOther:
		return d.noteRemoval(deletionOf(uid, node, status), node, now)
	}
	return false
}

func isLeaving(status *v1alpha1.NodeCleanupStatus) bool {
	return status.Phase == v1alpha1.PhaseDraining || status.Reason == v1alpha1.ReasonFinalizerPending
}

func deletionOf(uid types.UID, node *nodes.Node, status *v1alpha1.NodeCleanupStatus) nodes.Removal {
	deletion := nodes.Removal{UID: uid, Policy: status.Policy, At: timeOf(status.DeletedAt)}
	if node != nil && countsInFailures(node) {
		deletion.Created = node.Created
		deletion.FailedAt = timeOf(status.NotReadySince)
	}
	return deletion
}

func (d *Deletions) noteRemoval(done nodes.Removal, node *nodes.Node, now time.Time) (learnt bool) {
	entry := d.booked[keyOf(done)]
	if entry == nil {
		if isOutdated(done, now) {
			return false
		}
		entry = &removal{Removal: done}
		d.book(entry)
		learnt = true
	}
	if entry.labels == nil && node != nil && len(node.Labels) > 0 {
		entry.labels = node.Labels
		learnt = true
	}
	return learnt
}

// isOutdated says whether a removal is too old for the rate limit, and for the count of a day's losses.
func isOutdated(r nodes.Removal, now time.Time) bool {
	return now.Sub(r.At) >= rateWindow && now.Sub(r.FailedAt) >= lossWindow
}

func (d *Deletions) book(entry *removal) {
	d.booked[keyOf(entry.Removal)] = entry
	own := d.removals[entry.Policy]
	d.removals[entry.Policy] = slices.Insert(own, firstAfter(own, entry.At), entry)
}

func firstAfter(removals []*removal, at time.Time) int {
	return sort.Search(len(removals), func(i int) bool { return removals[i].At.After(at) })
}

// all returns every removal, the oldest first.
func (d *Deletions) all() []*removal {
	all := make([]*removal, 0, len(d.booked))
	for _, own := range d.removals {
		all = append(all, own...)
	}
	slices.SortFunc(all, func(a, b *removal) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.UID, b.UID))
	})
	return all
}

// Reassign passes each removal to the policy that would govern its Node now, so that a new name for a policy is no fresh start.
func (d *Deletions) Reassign(policies policy.Set) {
	moved := false
	for _, entry := range d.booked {
		if entry.labels == nil {
			continue
		}
		governing, _ := policies.Governing(&nodes.Node{Labels: entry.labels})
		if governing != nil && governing.Name != entry.Policy {
			entry.Policy = governing.Name
			moved = true
		}
	}
	if !moved {
		return
	}
	all := d.all()
	clear(d.removals)
	for _, entry := range all {
		d.book(entry)
	}
}

// Prune forgets the removals that no longer count. A policy's deletions stay for as long as the slow failure lasts that they were part of.
func (d *Deletions) Prune(cluster *ClusterState, now time.Time) {
	noLongerCounts := func(entry *removal) bool {
		from, failing := cluster.lossesFrom[entry.Policy]
		inSlowFailure := failing && !entry.FailedAt.Before(from)
		return !inSlowFailure && isOutdated(entry.Removal, now)
	}
	maps.DeleteFunc(d.booked, func(_ removalKey, entry *removal) bool { return noLongerCounts(entry) })
	for policyName, own := range d.removals {
		d.removals[policyName] = slices.DeleteFunc(own, noLongerCounts)
	}
	maps.DeleteFunc(d.removals, func(_ string, own []*removal) bool { return len(own) == 0 })
}

// Removals returns the deletions and failovers for the History, the oldest first.
func (d *Deletions) Removals() []nodes.Removal {
	var removals []nodes.Removal
	for _, entry := range d.all() {
		removals = append(removals, entry.Removal)
	}
	return removals
}

// losses returns, by policy, the failed Nodes that we have deleted or are deleting.
func (d *Deletions) losses() map[string][]nodes.Removal {
	losses := map[string][]nodes.Removal{}
	for _, entry := range d.booked {
		if !entry.FailedAt.IsZero() {
			losses[entry.Policy] = append(losses[entry.Policy], entry.Removal)
		}
	}
	// A Node leaves the cache a moment before its record says that it was deleted.
	for _, drain := range d.drains {
		if !drain.FailedAt.IsZero() {
			losses[drain.Policy] = append(losses[drain.Policy], drain)
		}
	}
	return losses
}

// Leaving says whether the Node is a control plane that keeps the others waiting.
func (d *Deletions) Leaving(uid types.UID) bool { return d.leaving[uid] != "" }

func (d *Deletions) takePlace(uid types.UID, status *v1alpha1.NodeCleanupStatus) {
	d.places[uid] = status.Policy
	if d.draining[status.Policy] == nil {
		d.draining[status.Policy] = map[types.UID]time.Time{}
	}
	d.draining[status.Policy][uid] = RecordedForecast(status).At
}

// FreePlace gives up the place that a Node's drain takes under the rate limit.
func (d *Deletions) FreePlace(uid types.UID) {
	if policyName, ok := d.places[uid]; ok {
		delete(d.draining[policyName], uid)
		delete(d.places, uid)
	}
}

// controlPlaneLeaving names another control-plane Node that is on its way out, or returns "".
func (d *Deletions) controlPlaneLeaving(uid types.UID) string {
	first := ""
	for other, name := range d.leaving {
		if other != uid && (first == "" || name < first) {
			first = name
		}
	}
	return first
}
