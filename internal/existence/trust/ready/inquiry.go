package ready

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// maxRetries, each after twice the pause, outlast a provider's lag. After that only a survey asks again.
const maxRetries = 4

// inquiry is what the sources last said of a Ready Node whose machine is yet to be remembered.
type inquiry struct {
	node *nodes.Node
	// identity is the machine that the sources found, if any.
	identity  *existence.Identity
	byOwnName bool
	// objection is the reason to remember no machine, if there is one.
	objection string
	// rival is the other Ready Node that has the machine.
	rival   types.UID
	retries int
	retryAt time.Time
	// change is set while the memory is to change as soon as the Node shows life.
	change *change
}

// identification is what all of the sources together say of one Ready Node's machine.
type identification struct {
	existence.Candidate
	// stillThere is true unless the remembered machine is plainly missing or off.
	stillThere bool
	// missedByMemory is true if the Node has no id of its own, and its remembered machine is missing.
	// To forget that machine would let a namesake in another project take its place.
	missedByMemory bool
}

// openInquiries brings the inquiries up to date with a batch of looks.
func (t *Tracker) openInquiries(pool existence.Pool, recall *existence.Recall, looks []look) {
	now := t.sources.Now()
	earlier := make([]*inquiry, len(looks))
	for i, look := range looks {
		e := t.edit(look.node.UID)
		earlier[i] = e.inquiry
		e.inquiry = t.inquire(recall, look, now)
	}
	t.dropInquiriesOfOthers(pool)

	claimants := t.claimants(pool)
	for i, look := range looks {
		current := t.get(look.node.UID).inquiry
		if current == nil {
			continue
		}
		if current.identity != nil && current.identity.Machine != "" {
			current.objection, current.rival = contested(recall, current, claimants[current.identity.Key()])
		}
		if current.objection == "" {
			current.change = &change{at: now}
		}
		current.continueFrom(earlier[i])
		t.scheduleInquiry(pool, current, now)
	}

	t.schedule.retryAt = time.Time{}
	for _, e := range t.entries {
		if e.inquiry != nil {
			t.schedule.retryAt = existence.Earliest(t.schedule.retryAt, e.inquiry.retryAt)
		}
	}
}

// inquire returns nil if the look leaves nothing to find out.
func (t *Tracker) inquire(recall *existence.Recall, look look, now time.Time) *inquiry {
	node := look.node
	known := t.sources.Known(recall, node)
	said := t.mergeIdentifications(look, known)
	if said.Identity == nil && said.Objection == "" {
		// No source owns the Node.
		return nil
	}
	opened := &inquiry{node: node, identity: said.Identity, objection: said.Objection, byOwnName: said.ByOwnName}
	if known == nil {
		return opened
	}
	if said.Identity != nil && said.Identity.Key() == known.Key() {
		said.Identity.At = known.At
		t.sources.Memory.Remember(node.UID, said.Identity.For(node))
		return nil
	}
	if known.Checked(node) && (said.stillThere || said.missedByMemory) {
		// The Node has not booted since its machine was found, so that is still its machine.
		return nil
	}
	if !said.stillThere {
		opened.change = &change{at: now}
	}
	return opened
}

// mergeIdentifications names a machine only if no source objects, and all that found one agree.
func (t *Tracker) mergeIdentifications(look look, known *existence.Identity) identification {
	var merged identification
	var missed string
	for i := range look.replies {
		r := &look.replies[i]
		isOwner := known != nil && known.Source == r.source.Digest
		if isOwner {
			merged.noteRemembered(r, known)
		}
		switch {
		case r.Identity != nil:
			t.mergeCandidate(&merged, r, isOwner)
		case r.Exists(), r.Outcome.IsUndecided(), r.Objection != "":
			merged.Objection = cmp.Or(r.Objection, r.Detail)
		case r.Outcome.IsGone(), r.gaveNoOpinion():
			missed = r.Detail
		}
	}
	if merged.Objection != "" || merged.Identity == nil {
		merged.Identity = nil
		merged.Objection = cmp.Or(merged.Objection, missed)
	}
	return merged
}

// noteRemembered takes the reply of the source that found the remembered machine.
func (merged *identification) noteRemembered(r *reply, known *existence.Identity) {
	aboutRemembered := r.By == existence.ByRememberedID
	// A BMC that cannot be read is no cause to forget it.
	mayRun := r.Outcome.IsAlive() || r.gaveNoOpinion()
	if r.Outcome.IsUndecided() || (aboutRemembered && mayRun) {
		merged.stillThere = true
	}
	hasNoOwnID := r.claim.By != infra.ByID && known.Machine != ""
	if hasNoOwnID && aboutRemembered && r.Outcome == existence.Absent {
		merged.missedByMemory = true
	}
}

func (t *Tracker) mergeCandidate(merged *identification, r *reply, isOwner bool) {
	if merged.Identity != nil && merged.Identity.Machine != r.Identity.Machine {
		merged.Objection = fmt.Sprintf("2 machines match it: %s, %s", merged.Identity.Machine, r.Identity.Machine)
		return
	}
	if merged.Identity != nil && !isOwner {
		return
	}
	identity := *r.Identity
	identity.Kind = t.sources.Kind
	identity.Source = r.source.Digest
	identity.FoundWith = t.sources.Version
	identity.At = t.sources.Now().Unix()
	merged.Identity = &identity
	merged.ByOwnName = r.ByOwnName
}

// dropInquiriesOfOthers ends the inquiries about Nodes that are no longer Ready, or no longer the policy's.
func (t *Tracker) dropInquiriesOfOthers(pool existence.Pool) {
	ready := readyByUID(pool.Cluster)
	for uid, e := range t.entries {
		if e.inquiry != nil && (ready[uid] == nil || !pool.Own(ready[uid])) {
			e.inquiry = nil
		}
	}
}

// claimants returns, for each machine, the Nodes for which it has been found and is yet to be remembered.
func (t *Tracker) claimants(pool existence.Pool) map[existence.MachineKey][]*nodes.Node {
	claimants := map[existence.MachineKey][]*nodes.Node{}
	for _, node := range pool.Cluster {
		open := t.get(node.UID).inquiry
		if open != nil && open.identity != nil {
			key := open.identity.Key()
			claimants[key] = append(claimants[key], node)
		}
	}
	return claimants
}

// continueFrom carries over what an earlier inquiry about the same, unchanged Node has gathered.
func (q *inquiry) continueFrom(earlier *inquiry) {
	if earlier == nil || !sameKeys(earlier.node, q.node) {
		return
	}
	q.retries = earlier.retries + 1
	if earlier.change == nil || q.change == nil {
		return
	}
	sameAnswer := (earlier.objection == "") == (q.objection == "")
	if sameAnswer && sameMachine(earlier.identity, q.identity) {
		// Surveys may come faster than renewals, so the watch of the Lease must not start again.
		q.change = earlier.change
	}
}

func sameMachine(a, b *existence.Identity) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Key() == b.Key()
}

func (t *Tracker) scheduleInquiry(pool existence.Pool, open *inquiry, now time.Time) {
	if open.objection != "" && open.retries < maxRetries {
		open.retryAt = now.Add(pauseBetweenBatches(pool) << open.retries)
	}
	if open.change != nil && !open.change.hasBegun() {
		t.schedule.pollAt = now
	}
}

// contested says why the machine must not become the Node's, on account of another Node.
// It names that Node if its death would settle the matter.
func contested(recall *existence.Recall, open *inquiry, claimants []*nodes.Node) (objection string, rival types.UID) {
	machine := open.identity
	for _, other := range slices.Concat(recall.Holders(machine.Key()), claimants) {
		if other.UID == open.node.UID {
			continue
		}
		if other.IsReady() {
			return fmt.Sprintf("%s is the machine of the Ready Node %s too", machine.Machine, other.Name), other.UID
		}
		if !mayInherit(recall, open, other) {
			objection = fmt.Sprintf("%s is the remembered machine of the Node %s", machine.Machine, other.Name)
		}
	}
	return objection, ""
}

// mayInherit says whether a Ready Node may take the machine that is remembered for a NotReady one.
func mayInherit(recall *existence.Recall, open *inquiry, from *nodes.Node) bool {
	node := open.node
	machine := open.identity.Key()
	if open.byOwnName || recall.Had(node, machine) {
		return true
	}
	// A kubelet writes its own addresses, UUID and annotations. So only a new Node takes a machine by those, and then it must have the same UUID.
	held := recall.Counterpart(from, open.identity)
	if held == nil || node.Created.Unix() < held.At || recall.HadAnother(node, machine) {
		return false
	}
	bothFromFirmware := node.HasFirmwareUUID() && from.HasFirmwareUUID()
	return !bothFromFirmware || infra.SameUUID(node.SystemUUID, from.SystemUUID)
}
