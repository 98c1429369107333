package ready

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// miss is a Ready Node that every source called gone. Either the Node has
// only just died, or the sources are wrong. Its Lease tells which.
type miss struct {
	node    *nodes.Node
	claim   existence.Claim
	goneKey string
	// stale is true if the machine was plainly replaced.
	stale bool
	// newID is the replacement, if that was found.
	newID string
	// byMemory is true if it is the Node's remembered machine that is missing. The Node's name may well be found.
	byMemory bool
	// excused is true if the miss counts for this Node alone, and does not show that the sources are blind.
	excused bool
	// sawNothing is true if the sources found no Node at all, as with a credential for the wrong project.
	sawNothing bool
	// filed is true once the Memory holds that the Node has outlived the miss.
	filed bool

	leaseWatch
}

// newMiss returns nil unless the sighting is a miss.
func (t *Tracker) newMiss(node *nodes.Node, sight sighting) *miss {
	gone := sight.gone
	if gone == nil {
		return nil
	}
	return &miss{
		node:     node,
		claim:    gone.claim,
		goneKey:  t.sources.GoneKey(gone.claim),
		byMemory: gone.By == existence.ByRememberedID && gone.claim.By != infra.ByID,
		stale:    gone.showsReplacement() || t.sources.IsStale(node, gone.claim),
	}
}

// addTo says what the miss means for the trust in the sources.
func (m *miss) addTo(trust *existence.Trust) {
	if m.stale && m.renewed {
		trust.Stale = append(trust.Stale, existence.StaleNode{Name: m.node.Name, UID: m.node.UID, NewID: m.newID})
	}
	if m.stale || m.excused {
		return
	}
	if !m.renewed {
		trust.Pending = append(trust.Pending, m.node.Name)
		return
	}
	trust.Blind = append(trust.Blind, m.node.Name)
	trust.BlindToMemory = trust.BlindToMemory || m.byMemory
}

// isExcused says whether a Node is opted out, or too young for a provider to know it yet.
func isExcused(pool existence.Pool, node *nodes.Node, now time.Time) bool {
	// The API server dates the Node. If its clock is far ahead, the Node's age is unknown, and no excuse.
	return node.OptOut.Active(now) || now.Sub(node.Created).Abs() < pool.GraceWindow
}

// amendSurvey adds what a look at some Ready Nodes has shown since the last survey, so that each miss is followed, whichever step got it.
func (t *Tracker) amendSurvey(pool existence.Pool, looks []look) {
	sawAny := t.survey.seen > 0
	var misses []*miss
	for _, look := range looks {
		sight := look.sighting()
		if sight.foundBy != 0 {
			sawAny = true
			e := t.edit(look.node.UID)
			e.foundBy = sight.foundBy
			e.miss = nil
		} else if missed := t.newMiss(look.node, sight); missed != nil {
			misses = append(misses, missed)
		}
	}
	for _, missed := range misses {
		missed.sawNothing = !sawAny
		t.addMissBetweenSurveys(pool, missed)
	}
	t.fileRefutations()
}

func (t *Tracker) addMissBetweenSurveys(pool existence.Pool, missed *miss) {
	e := t.edit(missed.node.UID)
	if e.miss != nil && !e.miss.excused {
		return
	}
	if e.miss != nil && e.miss.goneKey == missed.goneKey {
		missed.leaseWatch = e.miss.leaseWatch
	}
	// Only a whole survey looks for replaced machines, and can tell those from a blind source.
	missed.excused = true
	if !isExcused(pool, missed.node, t.sources.Now()) {
		t.RequestSurvey()
	}
	e.miss = missed
	e.foundBy = 0
}

// findReplacements looks for the Nodes that were missed by id under their other keys.
func (t *Tracker) findReplacements(ctx context.Context, pool existence.Pool, since time.Time) {
	request := existence.Request{At: t.sources.Now()}
	var misses []*miss
	for _, node := range pool.Cluster {
		missed := t.get(node.UID).miss
		if missed != nil && missed.claim.By == infra.ByID {
			misses = append(misses, missed)
			request.Subjects = append(request.Subjects, existence.Subject{Node: node, By: infra.ByName | infra.ByUUID, ListedSince: since})
		}
	}
	for _, source := range t.sources.Sources {
		for i, finding := range source.Observe(ctx, pool, request) {
			// A list that shows the very id that was missed proves the source unreliable, not the machine replaced.
			if finding.Exists() && finding.Machine.ID != misses[i].claim.Key {
				misses[i].stale = true
				misses[i].newID = finding.Machine.ID
			}
		}
	}
}

// followMisses reads the Leases of the missed Nodes, until each has renewed or plainly stopped.
func (t *Tracker) followMisses(ctx context.Context, pool existence.Pool) {
	t.survey.polledAt = t.sources.Now()
	t.settleMisses(ctx, pool)
	if t.isClean() {
		// The Nodes that were missed had only just died.
		t.survey.unclean = 0
	}
	t.fileRefutations()
	t.publish()
}

// settleMisses drops the misses of the Nodes that were indeed dead.
func (t *Tracker) settleMisses(ctx context.Context, pool existence.Pool) {
	var watches []namedWatch
	// readBefore has the pending misses, and is true for those whose Lease has been read once already.
	readBefore := map[types.UID]bool{}
	for uid, e := range t.entries {
		if e.miss != nil && !e.miss.renewed {
			watches = append(watches, namedWatch{e.miss.node.Name, &e.miss.leaseWatch})
			readBefore[uid] = e.miss.hasBegun()
		}
	}
	if len(watches) == 0 {
		return
	}
	leases, err := t.watchLeases(ctx, watches)
	if err != nil {
		// The misses stay pending, which is the safe side.
		return
	}

	current := map[types.UID]*nodes.Node{}
	for _, node := range pool.Cluster {
		if _, pending := readBefore[node.UID]; pending {
			current[node.UID] = node
		}
	}
	for uid, compared := range readBefore {
		e := t.entries[uid]
		node := current[uid]
		if node == nil || (compared && t.hasDied(e.miss, node, leases[node.Name])) {
			e.miss = nil
		}
	}
}

// hasDied says whether a missed Node was marked NotReady, or has let a whole term pass, with no renewal.
func (t *Tracker) hasDied(missed *miss, node *nodes.Node, lease nodes.Lease) bool {
	if missed.renewed {
		return false
	}
	return !node.IsReady() || t.survey.polledAt.Sub(missed.since) > lease.Term()
}

// fileRefutations has the Memory hold each miss that its Node has outlived.
func (t *Tracker) fileRefutations() {
	for uid, e := range t.entries {
		if e.miss != nil && e.miss.renewed && !e.miss.filed {
			e.miss.filed = true
			t.sources.Memory.Add(uid, t.tokenFor(e.miss))
		}
	}
}

func (t *Tracker) tokenFor(missed *miss) string {
	if missed.stale {
		return existence.StaleToken(missed.goneKey)
	}
	if missed.sawNothing {
		return t.sources.BlindToken(missed.goneKey)
	}
	return missed.goneKey
}
