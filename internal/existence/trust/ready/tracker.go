// Package ready owns all that a policy's sources of one kind are asked about Ready Nodes.
//
// One look at a Ready Node answers two questions. Can the sources see its machine? A miss that the Node outlives shows that
// they are blind. And which machine is it? That machine is remembered for the day when the Node falls silent.
// The Node may have died just before the look, so either answer counts only once its Lease has been renewed.
package ready

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Tracker holds one entry for each Node that the sources have been asked about while it was Ready.
// One goroutine at a time calls it, unless a method says otherwise.
type Tracker struct {
	sources  *sourceset.Set
	onSurvey func(cluster []*nodes.Node)
	entries  map[types.UID]*entry

	survey   survey
	schedule identifySchedule
	// surveyWanted is when the next survey was asked for, or nil if it was not.
	surveyWanted   atomic.Pointer[time.Time]
	identifyWanted atomic.Bool
	trust          atomic.Pointer[existence.Trust]
}

// entry is what the sources have said of one Node.
type entry struct {
	// foundBy has one bit for each source that found the Node. A Node that goes NotReady keeps its bits.
	foundBy uint8
	// unread is true if the last survey could not look the Node up.
	unread bool
	// miss is set if every source called the Node gone.
	miss *miss
	// inquiry is set while the Node's machine is yet to be remembered.
	inquiry *inquiry
}

// New returns a Tracker that has yet to make its first survey. It calls onSurvey at the start of each.
func New(sources *sourceset.Set, onSurvey func(cluster []*nodes.Node)) *Tracker {
	t := &Tracker{sources: sources, onSurvey: onSurvey, entries: map[types.UID]*entry{}}
	t.trust.Store(&existence.Trust{Surveyed: sources.ByHeartbeat(), NeedsNoSurvey: sources.ByHeartbeat()})
	return t
}

// get returns a copy of a Node's entry, which is zero if it has none.
func (t *Tracker) get(uid types.UID) entry {
	if e := t.entries[uid]; e != nil {
		return *e
	}
	return entry{}
}

// edit returns a Node's entry, and adds one if need be.
func (t *Tracker) edit(uid types.UID) *entry {
	if t.entries[uid] == nil {
		t.entries[uid] = &entry{}
	}
	return t.entries[uid]
}

// FoundBy says whether that source found the Node when it was last Ready.
func (t *Tracker) FoundBy(source *sourceset.Source, uid types.UID) bool {
	return t.get(uid).foundBy&(1<<source.Index) != 0
}

// Trust returns what the last survey showed. It may be called from any goroutine.
func (t *Tracker) Trust() existence.Trust { return *t.trust.Load() }

// publish ends each step. It drops the entries that say nothing any more, and lets other goroutines see the rest.
func (t *Tracker) publish() {
	maps.DeleteFunc(t.entries, func(_ types.UID, e *entry) bool { return *e == entry{} })

	trust := &existence.Trust{Surveyed: true, Asked: t.survey.asked, Found: t.survey.seen, Failure: t.FailureIn("")}
	t.survey.shortestTerm = 0
	namesMachines := t.sources.NamesMachines()
	for _, e := range t.entries {
		if e.miss != nil {
			e.miss.addTo(trust)
			t.survey.notePending(e.miss)
		}
		if namesMachines && e.inquiry != nil && e.inquiry.objection != "" {
			trust.Unidentified = append(trust.Unidentified, existence.UnidentifiedNode{Name: e.inquiry.node.Name, Why: e.inquiry.objection})
		}
	}
	slices.Sort(trust.Blind)
	slices.Sort(trust.Pending)
	slices.SortFunc(trust.Stale, func(a, b existence.StaleNode) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(trust.Unidentified, func(a, b existence.UnidentifiedNode) int { return cmp.Compare(a.Name, b.Name) })
	t.trust.Store(trust)
}

func readyByUID(cluster []*nodes.Node) map[types.UID]*nodes.Node {
	ready := make(map[types.UID]*nodes.Node, len(cluster))
	for _, node := range cluster {
		if node.IsReady() {
			ready[node.UID] = node
		}
	}
	return ready
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
