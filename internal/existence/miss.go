package existence

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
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
