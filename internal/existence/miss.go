package existence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// miss is a Ready Node that every source of the panel called gone. Either it has
// only just died, or the sources are wrong. Its Lease tells which.
type miss struct {
	node    *nodes.Node
	claim   Claim
	goneKey string
	// stale is true if the machine was plainly replaced, and newID is the replacement if it was found.
	stale bool
	newID string
	// excused is true for a Node that is opted out, or too young for a provider to know it yet.
	excused    bool
	sawNothing bool

	// lease was first read at watchedSince, after the miss. alive is true once it has changed.
	lease        nodes.Lease
	watchedSince time.Time
	alive        bool
}

// findReplacements looks for the Nodes that were missed by id under their other keys.
func (p *Panel) findReplacements(ctx context.Context, roster Roster) {
	var query Query
	for _, node := range roster.Cluster {
		if miss := p.survey.missed[node.UID]; miss != nil && miss.claim.By == ByID {
			query.Subjects = append(query.Subjects, Subject{Node: node, By: ByName | ByUUID})
		}
	}
	for m := range p.members {
		for i, finding := range p.look(ctx, m, roster, query) {
			// A list that shows the very id that was missed proves the source unreliable, not the machine replaced.
			if miss := p.survey.missed[query.Subjects[i].Node.UID]; finding.Exists() && finding.MachineID != miss.claim.Key {
				miss.stale, miss.newID = true, finding.MachineID
			}
		}
	}
}

// followMisses reads the Leases of the missed Nodes, until each has renewed or plainly stopped.
func (p *Panel) followMisses(ctx context.Context, roster Roster) {
	var names []string
	for _, miss := range p.survey.missed {
		if !miss.alive {
			names = append(names, miss.node.Name)
		}
	}
	p.survey.polledAt = p.now()
	if len(names) > 0 {
		slices.Sort(names)
		// After an error the misses stay pending, which is the safe side.
		if leases, err := p.leases(ctx, names); err == nil {
			p.settleMisses(roster, leases)
		}
	}
	for uid, miss := range p.survey.missed {
		switch {
		case !miss.alive:
		case miss.stale:
			p.memory.Add(uid, staleToken(miss.goneKey))
		case miss.sawNothing:
			p.memory.Add(uid, p.blindToken(miss.goneKey))
		default:
			p.memory.Add(uid, miss.goneKey)
		}
	}
	p.trust.Store(p.survey.trust())
}

func (p *Panel) settleMisses(roster Roster, leases map[string]nodes.Lease) {
	stillReady := map[types.UID]bool{}
	for _, node := range roster.Cluster {
		if p.survey.missed[node.UID] != nil {
			stillReady[node.UID] = node.IsReady()
		}
	}
	for uid, miss := range p.survey.missed {
		ready, exists := stillReady[uid]
		switch lease := leases[miss.node.Name]; {
		case miss.alive:
		case !exists:
			delete(p.survey.missed, uid)
		case miss.watchedSince.IsZero():
			miss.lease, miss.watchedSince = lease, p.now()
		case lease.ChangedSince(miss.lease.RenewTime):
			miss.alive = true
		case !ready || p.survey.polledAt.Sub(miss.watchedSince) > lease.Term():
			delete(p.survey.missed, uid)
		}
	}
}

// Trust is what the last survey showed.
type Trust struct {
	Surveyed bool
	// NeedsNoSurvey is true for a source that cannot be blind.
	NeedsNoSurvey bool
	// Asked is how many Ready Nodes were looked up, and Found how many of them were found.
	Asked, Found int
	// Blind names live Nodes that the sources miss. Pending names missed Nodes whose Lease has yet to tell.
	Blind, Pending []string
	// Stale lists live Nodes whose providerID names a machine that was replaced.
	Stale []StaleNode
	// Failure is why some Nodes could not be looked up.
	Failure string
}

// StaleNode is a live Node whose providerID is out of date.
type StaleNode struct {
	Name string
	UID  types.UID
	// NewID is the machine that it runs on, if that was found.
	NewID string
}

// Trust returns what the last survey showed. It may be called from any goroutine.
func (p *Panel) Trust() Trust { return *p.trust.Load() }

// BlindMessage names the missed Nodes and the likely causes.
func (t Trust) BlindMessage(kind string) string {
	return fmt.Sprintf("%s does not find %s, although the kubelet renews its Lease. Check that the credential is for the right project, account and region, "+
		"that it may see every machine, and that the policy selects only Nodes of this source, with a providerID or matchBy keys that fit", kind, text.List(t.Blind, 3))
}

// PendingMessage names the missed Nodes that may have only just died.
func (t Trust) PendingMessage(kind string) string {
	return fmt.Sprintf("%s does not find the Ready Node %s, whose Lease has yet to show whether it lives", kind, text.List(t.Pending, 3))
}

func (s *survey) trust() *Trust {
	trust := &Trust{Surveyed: true, Asked: s.asked, Found: s.seen, Failure: s.failureIn("")}
	for uid, miss := range s.missed {
		switch {
		case miss.stale && miss.alive:
			trust.Stale = append(trust.Stale, StaleNode{Name: miss.node.Name, UID: uid, NewID: miss.newID})
		case miss.stale, miss.excused:
		case miss.alive:
			trust.Blind = append(trust.Blind, miss.node.Name)
		default:
			trust.Pending = append(trust.Pending, miss.node.Name)
		}
	}
	slices.Sort(trust.Blind)
	slices.Sort(trust.Pending)
	slices.SortFunc(trust.Stale, func(a, b StaleNode) int { return cmp.Compare(a.Name, b.Name) })
	return trust
}
