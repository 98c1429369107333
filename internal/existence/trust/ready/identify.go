package ready

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// askWithin bounds the time from a Node's becoming Ready to the question, and so does the grace window.
const askWithin = 2 * time.Minute

// identifySchedule says when to look at the Nodes that are new or have changed since the last survey.
type identifySchedule struct {
	// notBefore keeps the batches apart.
	notBefore time.Time
	// retryAt is when the first inquiry is to be asked again, or zero.
	retryAt time.Time
	// pollAt is when to read the Leases for the changes that wait, or zero.
	pollAt time.Time
}

func pauseBetweenBatches(pool existence.Pool) time.Duration {
	return min(pool.GraceWindow, askWithin) / 2
}

// RequestIdentify follows a change to the Nodes that may leave one to identify. It may be called from any goroutine.
func (t *Tracker) RequestIdentify() { t.identifyWanted.Store(!t.sources.ByHeartbeat()) }

// NextIdentifyStep is when IdentifyStep has work to do, or zero.
func (t *Tracker) NextIdentifyStep() time.Time {
	return existence.Earliest(t.nextBatch(), t.schedule.pollAt)
}

func (t *Tracker) nextBatch() time.Time {
	if t.identifyWanted.Load() {
		if t.schedule.notBefore.IsZero() {
			return t.sources.Now()
		}
		return t.schedule.notBefore
	}
	if t.schedule.retryAt.IsZero() {
		return time.Time{}
	}
	return latest(t.schedule.retryAt, t.schedule.notBefore)
}

// IdentifyStep finds out which machines the Ready Nodes are.
func (t *Tracker) IdentifyStep(ctx context.Context, pool existence.Pool) {
	if t.isDue(t.nextBatch()) {
		if t.identifyWanted.Swap(false) {
			pool = pool.Current()
		}
		t.identifyBatch(ctx, pool)
	}
	if t.isDue(t.schedule.pollAt) {
		t.confirmChanges(ctx, pool)
	}
	t.publish()
}

func (t *Tracker) isDue(at time.Time) bool { return !at.IsZero() && !t.sources.Now().Before(at) }

func (t *Tracker) identifyBatch(ctx context.Context, pool existence.Pool) {
	recall := t.sources.Memory.Recall(pool.Cluster)
	ready := readyByUID(pool.Cluster)
	var batch []*nodes.Node
	for _, node := range pool.Cluster {
		if node.IsReady() && t.needsLook(recall, ready, node) && pool.Own(node) {
			batch = append(batch, node)
		}
	}

	pause := pauseBetweenBatches(pool)
	if len(batch) == 0 {
		// No call is made, so the pause only saves going through the Nodes again.
		pause /= 10
	}
	t.schedule.notBefore = t.sources.Now().Add(pause)
	t.amendSurvey(pool, t.lookUp(infra.WithSpareQuota(ctx), pool, batch, time.Time{}))
}

func (t *Tracker) needsLook(recall *existence.Recall, ready map[types.UID]*nodes.Node, node *nodes.Node) bool {
	if last := t.get(node.UID).inquiry; last != nil {
		rivalIsGone := last.rival != "" && ready[last.rival] == nil
		return t.isDue(last.retryAt) || rivalIsGone || !sameKeys(last.node, node)
	}
	known := t.sources.Known(recall, node)
	if known != nil && known.Checked(node) {
		return false
	}
	return t.sources.Claims(node)
}

// sameKeys says whether a Node is unchanged in all that its machine is found by.
func sameKeys(a, b *nodes.Node) bool {
	sameBoot := a.Since.Equal(b.Since) && a.BootID == b.BootID
	sameIDs := a.ProviderID == b.ProviderID && a.SystemUUID == b.SystemUUID
	if !sameBoot || !sameIDs {
		return false
	}
	return slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Labels, b.Labels)
}
