package trust

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// staysReadyFor stands in for a renewal of the Lease. The control plane marks a dead Node well within it.
const staysReadyFor = 2 * time.Minute

// change waits for the Node to show life after the sources' answer. Until then it may be dead, and the answer about its successor.
type change struct {
	at time.Time
	// lease was read after the answer, if read is true.
	lease nodes.Lease
	read  bool
}

// weighIdentities turns the results for a batch of Ready Nodes into inquiries.
func (c *Checker) weighIdentities(pool existence.Pool, recall *existence.Recall, batch []*nodes.Node, results [][]result) {
	in, ready, now := &c.inquiries, readyByUID(pool.Cluster), c.Now()
	earlier, byOwnName := maps.Clone(in.byNode), map[types.UID]bool{}
	maps.DeleteFunc(in.byNode, func(uid types.UID, _ *inquiry) bool { return ready[uid] == nil || !pool.Own(ready[uid]) })
	for i, node := range batch {
		known := c.known(recall, node)
		said := c.whatWasSaid(known, func(s int) result { return results[s][i] })
		delete(in.byNode, node.UID)
		switch {
		case said.identity == nil && said.why == "":
			// No source owns the Node.
		case said.identity != nil && known != nil && said.identity.Key() == known.Key():
			said.identity.At = known.At
			c.Memory.Remember(node.UID, said.identity.For(node))
		case known != nil && (said.stillThere || said.missedByMemory) && known.Checked(node):
			// The Node has not booted since its machine was found, so that is still its machine.
		default:
			in.byNode[node.UID], byOwnName[node.UID] = &inquiry{node: node, identity: said.identity, why: said.why}, said.byOwnName
			if known != nil && !said.stillThere {
				in.byNode[node.UID].change = &change{at: now}
			}
		}
	}

	claimants := map[existence.MachineKey][]*nodes.Node{}
	for _, node := range pool.Cluster {
		if inquiry := in.byNode[node.UID]; inquiry != nil && inquiry.identity != nil {
			claimants[inquiry.identity.Key()] = append(claimants[inquiry.identity.Key()], node)
		}
	}
	for _, node := range batch {
		inquiry, last := in.byNode[node.UID], earlier[node.UID]
		if inquiry == nil {
			continue
		}
		if inquiry.identity != nil && inquiry.identity.Machine != "" {
			inquiry.why, inquiry.rival = contested(recall, inquiry, claimants[inquiry.identity.Key()], byOwnName[node.UID])
		}
		if inquiry.why == "" {
			inquiry.change = &change{at: now}
		}
		again := last != nil && sameKeys(last.node, node)
		if again && last.change != nil && inquiry.change != nil && (last.why == "") == (inquiry.why == "") && sameMachine(last.identity, inquiry.identity) {
			// Surveys may come faster than renewals.
			inquiry.change = last.change
		}
		if again {
			inquiry.retries = last.retries + 1
		}
		if inquiry.why != "" && inquiry.retries < mostRetries {
			inquiry.retryAt = now.Add(min(pool.GraceWindow, askWithin) / 2 << inquiry.retries)
		}
		if inquiry.change != nil && !inquiry.change.read {
			in.pollAt = now
		}
	}
	in.retryAt = time.Time{}
	for _, inquiry := range in.byNode {
		in.retryAt = earliest(in.retryAt, inquiry.retryAt)
	}
}

func sameMachine(a, b *existence.Identity) bool {
	return a == b || a != nil && b != nil && a.Key() == b.Key()
}

// saying is what all of the sources together say of one Ready Node.
type saying struct {
	// Either the identity is set, or why there is none.
	identity  *existence.Identity
	why       string
	byOwnName bool
	// stillThere is true unless the remembered machine is plainly missing or off.
	stillThere bool
	// missedByMemory is true if the Node has no id of its own, and its remembered machine is missing.
	// To forget that machine would let a namesake in another project take its place.
	missedByMemory bool
}

func (c *Checker) whatWasSaid(known *existence.Identity, resultOf func(s int) result) (said saying) {
	var objection, miss string
	for s, source := range c.Sources {
		r := resultOf(s)
		owner := known != nil && known.Source == source.Digest
		said.stillThere = said.stillThere || owner && (r.Verdict == v1alpha1.VerdictUnknown || r.OfKnown && r.Verdict == v1alpha1.VerdictRunning)
		if owner && restsOnMemory(r.claim, known) && r.OfKnown && r.Reason == v1alpha1.ReasonMachineAbsent {
			said.missedByMemory = true
		}
		switch {
		case r.Identity != nil && said.identity != nil && said.identity.Machine != r.Identity.Machine:
			objection = fmt.Sprintf("2 machines match it: %s, %s", said.identity.Machine, r.Identity.Machine)
		case r.Identity != nil && (said.identity == nil || owner):
			said.identity, said.byOwnName = new(*r.Identity), r.ByOwnName
			said.identity.Kind, said.identity.Source, said.identity.FoundWith, said.identity.At = c.Kind, source.Digest, c.Version, c.Now().Unix()
		case r.Identity != nil:
		case r.Exists(), r.Verdict == v1alpha1.VerdictUnknown, r.NoIdentity != "":
			objection = cmp.Or(r.NoIdentity, r.Message)
		case r.Verdict == v1alpha1.VerdictGone:
			miss = r.Message
		}
	}
	if objection != "" || said.identity == nil {
		said.identity, said.why = nil, cmp.Or(objection, miss)
	}
	return said
}

// contested says why the machine must not become the Node's, on account of another Node. It names that Node if its death would settle the matter.
func contested(recall *existence.Recall, inquiry *inquiry, claimants []*nodes.Node, byOwnName bool) (why string, rival types.UID) {
	node, machine := inquiry.node, inquiry.identity
	for _, other := range slices.Concat(recall.Holders(machine.Key()), claimants) {
		if other.UID == node.UID {
			continue
		}
		if other.IsReady() {
			return fmt.Sprintf("%s is the machine of the Ready Node %s too", machine.Machine, other.Name), other.UID
		}
		// A kubelet writes its own addresses, UUID and annotations. So only a new Node takes a machine by those, and then it must have the same UUID.
		had, another := recall.Had(node, machine.Key())
		held := recall.Machine(other)
		isNew := held != nil && !another && node.Created.Unix() >= held.At
		otherUUID := node.HasFirmwareUUID() && other.HasFirmwareUUID() && !strings.EqualFold(node.SystemUUID, other.SystemUUID)
		if !had && !byOwnName && (!isNew || otherUUID) {
			why = fmt.Sprintf("%s is the remembered machine of the Node %s", machine.Machine, other.Name)
		}
	}
	return why, ""
}

// confirmChanges reads the Leases of the Nodes whose memory is to change, and changes it for those that have shown life.
func (c *Checker) confirmChanges(ctx context.Context, pool existence.Pool) {
	in, ready := &c.inquiries, readyByUID(pool.Cluster)
	var names []string
	for uid, inquiry := range in.byNode {
		switch {
		case inquiry.change == nil:
		case ready[uid] == nil || !sameKeys(inquiry.node, ready[uid]):
			delete(in.byNode, uid)
			if ready[uid] != nil {
				in.wanted.Store(true)
			}
		default:
			names = append(names, inquiry.node.Name)
		}
	}
	if in.pollAt = (time.Time{}); len(names) == 0 {
		return
	}
	slices.Sort(names)
	leases, err := c.Leases(ctx, names)
	now, recall := c.Now(), c.Memory.Recall(pool.Cluster)
	for uid, inquiry := range in.byNode {
		change, lease := inquiry.change, leases[inquiry.node.Name]
		switch {
		case change == nil:
		case change.read && lease.ChangedSince(change.lease.RenewTime), err == nil && now.Sub(change.at) >= staysReadyFor:
			c.changeMemory(recall, uid, inquiry)
		default:
			if !change.read && err == nil {
				change.lease, change.read = lease, true
			}
			// The pause doubles, as a list of all Leases is dear.
			pause := max(min(pool.Interval, lease.Term()/4), now.Sub(change.at))
			if err == nil {
				pause = min(pause, change.at.Add(staysReadyFor).Sub(now))
			}
			in.pollAt = earliest(in.pollAt, now.Add(pause))
		}
	}
}

func (c *Checker) changeMemory(recall *existence.Recall, uid types.UID, inquiry *inquiry) {
	if inquiry.change = nil; inquiry.why != "" {
		c.Memory.ForgetMachines(uid, func(identity existence.Identity) bool { return identity.Kind == c.Kind })
		return
	}
	c.Memory.Remember(uid, inquiry.identity.For(inquiry.node))
	if inquiry.identity.Machine != "" && recall.Machine(inquiry.node) == nil {
		inquiry.why = "a source of another kind finds a machine for it too"
		return
	}
	delete(c.inquiries.byNode, uid)
}
