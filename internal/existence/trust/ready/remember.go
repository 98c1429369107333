package ready

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// staysReadyFor stands in for a renewal of the Lease. The control plane marks a dead Node well within it.
const staysReadyFor = 2 * time.Minute

// change waits for the Node to show life after the sources' answer. Until then the Node may be dead, and the answer about its successor.
type change struct {
	at time.Time
	leaseWatch
}

// confirmChanges reads the Leases of the Nodes whose memory is to change, and changes it for those that have shown life.
func (t *Tracker) confirmChanges(ctx context.Context, pool existence.Pool) {
	t.schedule.pollAt = time.Time{}
	waiting := t.waitingForLife(pool)
	if len(waiting) == 0 {
		return
	}
	watches := make([]namedWatch, len(waiting))
	for i, e := range waiting {
		watches[i] = namedWatch{e.inquiry.node.Name, &e.inquiry.change.leaseWatch}
	}
	leases, err := t.watchLeases(ctx, watches)

	now := t.sources.Now()
	recall := t.sources.Memory.Recall(pool.Cluster)
	for _, e := range waiting {
		change := e.inquiry.change
		age := now.Sub(change.at)
		if err == nil && (change.renewed || age >= staysReadyFor) {
			t.changeMemory(recall, e)
			continue
		}
		// The pause doubles, as a list of all Leases is expensive.
		pause := max(min(pool.Interval, leases[e.inquiry.node.Name].Term()/4), age)
		if err == nil {
			pause = min(pause, staysReadyFor-age)
		}
		t.schedule.pollAt = existence.Earliest(t.schedule.pollAt, now.Add(pause))
	}
}

// waitingForLife returns the entries with a change that waits. It drops those whose Node is no longer as the sources saw it.
func (t *Tracker) waitingForLife(pool existence.Pool) []*entry {
	ready := readyByUID(pool.Cluster)
	var waiting []*entry
	for uid, e := range t.entries {
		if e.inquiry == nil || e.inquiry.change == nil {
			continue
		}
		switch {
		case ready[uid] == nil:
			e.inquiry = nil
		case !sameKeys(e.inquiry.node, ready[uid]):
			e.inquiry = nil
			t.identifyWanted.Store(true)
		default:
			waiting = append(waiting, e)
		}
	}
	return waiting
}

func (t *Tracker) changeMemory(recall *existence.Recall, e *entry) {
	open := e.inquiry
	open.change = nil
	memory := t.sources.Memory
	if open.objection != "" {
		memory.ForgetMachines(open.node.UID, func(identity existence.Identity) bool { return identity.Kind == t.sources.Kind })
		return
	}
	memory.Remember(open.node.UID, open.identity.For(open.node))
	if open.identity.Machine != "" && recall.Counterpart(open.node, open.identity) == nil {
		open.objection = "a source of another kind finds a machine for it too"
		return
	}
	e.inquiry = nil
}
