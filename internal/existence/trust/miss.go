package trust

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// miss is a Ready Node that every source called gone. Either it has
// only just died, or the sources are wrong. Its Lease tells which.
type miss struct {
	node    *nodes.Node
	claim   existence.Claim
	goneKey string
	// stale is true if the machine was plainly replaced, and newID is the replacement if it was found.
	stale bool
	newID string
	// byMemory is true if it is the Node's remembered machine that is missing. The Node's name may well be found.
	byMemory bool
	// excused is true if the miss counts for this Node alone, and does not show that the sources are blind.
	excused    bool
	sawNothing bool
	// filed is true once the Memory holds that the Node has outlived the miss.
	filed bool

	watch
}

// watch is what a missed Node's Lease has shown.
type watch struct {
	// lease was first read at watchedSince, after the miss. alive is true once it has changed.
	lease        nodes.Lease
	watchedSince time.Time
	alive        bool
}

// isExcused says whether a Node is opted out, or too young for a provider to know it yet.
func isExcused(pool existence.Pool, node *nodes.Node, now time.Time) bool {
	// The API server dates the Node. If its clock is far ahead, the Node's age is unknown, and no excuse.
	return node.OptOut.Active(now) || now.Sub(node.Created).Abs() < pool.GraceWindow
}

// amendSurvey adds what a look at some Ready Nodes has shown since the last survey, so that each miss is followed, whichever step got it.
func (c *Checker) amendSurvey(pool existence.Pool, batch []*nodes.Node, results [][]result) {
	look := newSurvey(c.Now())
	for i, node := range batch {
		c.classify(&look, node, func(s int) result { return results[s][i] })
	}
	for uid, sources := range look.found {
		c.survey.found[uid] = sources
		delete(c.survey.missed, uid)
	}
	for uid, miss := range look.missed {
		earlier := c.survey.missed[uid]
		if earlier != nil && !earlier.excused {
			continue
		}
		if earlier != nil && earlier.goneKey == miss.goneKey {
			miss.watch = earlier.watch
		}
		// Only a whole survey looks for replaced machines, and can tell those from a blind source.
		miss.excused = true
		if !isExcused(pool, miss.node, look.at) {
			c.RequestSurvey()
		}
		miss.sawNothing = c.survey.seen+look.seen == 0
		c.survey.missed[uid] = miss
		delete(c.survey.found, uid)
	}
	c.fileRefutations()
}

// findReplacements looks for the Nodes that were missed by id under their other keys.
func (c *Checker) findReplacements(ctx context.Context, pool existence.Pool, since time.Time) {
	query := existence.Query{At: c.Now()}
	for _, node := range pool.Cluster {
		if miss := c.survey.missed[node.UID]; miss != nil && miss.claim.By == infra.ByID {
			query.Subjects = append(query.Subjects, existence.Subject{Node: node, By: infra.ByName | infra.ByUUID, ListedSince: since})
		}
	}
	for s := range c.Sources {
		for i, finding := range c.Sources[s].look(ctx, pool, query) {
			// A list that shows the very id that was missed proves the source unreliable, not the machine replaced.
			if miss := c.survey.missed[query.Subjects[i].Node.UID]; finding.Exists() && finding.MachineID != miss.claim.Key {
				miss.stale, miss.newID = true, finding.MachineID
			}
		}
	}
}

// followMisses reads the Leases of the missed Nodes, until each has renewed or plainly stopped.
func (c *Checker) followMisses(ctx context.Context, pool existence.Pool) {
	var names []string
	for _, miss := range c.survey.missed {
		if !miss.alive {
			names = append(names, miss.node.Name)
		}
	}
	c.survey.polledAt = c.Now()
	if len(names) > 0 {
		slices.Sort(names)
		// After an error the misses stay pending, which is the safe side.
		if leases, err := c.Leases(ctx, names); err == nil {
			c.settleMisses(pool, leases)
		}
	}
	if len(c.survey.missed)+len(c.survey.unread) == 0 {
		// Those that were missed had only just died.
		c.survey.unclean = 0
	}
	c.fileRefutations()
	c.publishTrust()
}

// fileRefutations has the Memory hold each miss that its Node has outlived.
func (c *Checker) fileRefutations() {
	for uid, miss := range c.survey.missed {
		if !miss.alive || miss.filed {
			continue
		}
		miss.filed = true
		switch {
		case miss.stale:
			c.Memory.Add(uid, existence.StaleToken(miss.goneKey))
		case miss.sawNothing:
			c.Memory.Add(uid, c.blindToken(miss.goneKey))
		default:
			c.Memory.Add(uid, miss.goneKey)
		}
	}
}

func (c *Checker) settleMisses(pool existence.Pool, leases map[string]nodes.Lease) {
	stillReady := map[types.UID]bool{}
	for _, node := range pool.Cluster {
		if c.survey.missed[node.UID] != nil {
			stillReady[node.UID] = node.IsReady()
		}
	}
	for uid, miss := range c.survey.missed {
		ready, exists := stillReady[uid]
		switch lease := leases[miss.node.Name]; {
		case miss.alive:
		case !exists:
			delete(c.survey.missed, uid)
		case miss.watchedSince.IsZero():
			miss.lease, miss.watchedSince = lease, c.Now()
		case lease.ChangedSince(miss.lease.RenewTime):
			miss.alive = true
		case !ready || c.survey.polledAt.Sub(miss.watchedSince) > lease.Term():
			delete(c.survey.missed, uid)
		}
	}
}
