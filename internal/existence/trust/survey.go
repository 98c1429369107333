package trust

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	surveyEvery = time.Hour
	// surveyLasts is the greatest age of a survey on which absence may rest.
	surveyLasts = 10 * time.Minute
)

// survey is the outcome of looking up all of a policy's Ready Nodes.
type survey struct {
	at time.Time
	// seen of the asked Nodes were found.
	asked, seen int
	// found has one bit for each source that found the Node. A Node that goes NotReady keeps its bits.
	found  map[types.UID]uint8
	missed map[types.UID]*miss
	// onlyByID names the Nodes that none of their keys found, but only their remembered machine.
	onlyByID []string
	// unread are the Nodes that could not be looked up, and failures the cause in each scope.
	unread   map[types.UID]bool
	failures map[string]string
	// unclean counts the surveys in a row that missed a Node or failed.
	unclean  int
	polledAt time.Time
}

func newSurvey(at time.Time) survey {
	return survey{at: at, found: map[types.UID]uint8{}, missed: map[types.UID]*miss{}, unread: map[types.UID]bool{}, failures: map[string]string{}}
}

func (s *survey) foundBy(source int, uid types.UID) bool { return s.found[uid]&(1<<source) != 0 }

func (s *survey) failureIn(scope string) string {
	for _, failed := range slices.Sorted(maps.Keys(s.failures)) {
		if failed == scope || failed == "" || scope == "" {
			return s.failures[failed]
		}
	}
	return ""
}

// RequestSurvey brings the next survey forward. It may be called from any goroutine.
func (c *Checker) RequestSurvey() { c.surveyWanted.Store(new(c.Now())) }

// NextSurveyStep is when SurveyStep has work to do.
func (c *Checker) NextSurveyStep(interval time.Duration) time.Time {
	next := c.nextSurvey(interval)
	for _, miss := range c.survey.missed {
		if poll := c.survey.polledAt.Add(min(interval, miss.lease.Term()/4)); !miss.alive && poll.Before(next) {
			next = poll
		}
	}
	return next
}

func (c *Checker) nextSurvey(interval time.Duration) time.Time {
	pause := surveyEvery
	switch {
	case c.surveyWanted.Load() != nil:
		pause = interval / 5
	case c.survey.unclean > 0:
		pause = min(pause, min(interval, surveyEvery)<<min(c.survey.unclean-1, 12))
	}
	return c.survey.at.Add(pause)
}

// SurveyStep makes the survey if it is due, and follows the Leases of the Nodes that the last one missed.
func (c *Checker) SurveyStep(ctx context.Context, pool existence.Pool) {
	if c.Now().Before(c.nextSurvey(pool.Interval)) {
		c.followMisses(ctx, pool)
	} else {
		c.Survey(ctx, pool)
	}
}

// Survey looks up all of the policy's Ready Nodes.
func (c *Checker) Survey(ctx context.Context, pool existence.Pool) {
	c.surveyAfter(ctx, pool, time.Time{})
}

// surveyAfter may use what the provider has just shown another policy, unless that is from before since, or from before the cause of this survey.
func (c *Checker) surveyAfter(ctx context.Context, pool existence.Pool, since time.Time) {
	wanted := c.surveyWanted.Swap(nil)
	if wanted != nil {
		pool = pool.Current()
	}
	settled := wanted == nil && !c.SettledAt.IsZero() && c.survey.at.After(c.SettledAt) && c.survey.unclean == 0
	since = slices.MaxFunc([]time.Time{since, c.Now().Add(-pool.Interval / 5), c.survey.at.Add(time.Nanosecond)}, time.Time.Compare)
	if wanted != nil && !c.survey.at.IsZero() && wanted.After(since) {
		since = *wanted
	}
	if c.ByHeartbeat() || settled {
		c.survey.at = c.Now()
		return
	}
	last := c.survey
	next := newSurvey(c.Now())
	checked := c.notTakenOver
	c.notTakenOver = map[types.UID]time.Time{}
	var ready []*nodes.Node
	for _, node := range pool.Cluster {
		if since, ok := checked[node.UID]; ok && !node.IsReady() {
			c.notTakenOver[node.UID] = since
		}
		if node.IsReady() && pool.Own(node) {
			ready = append(ready, node)
		} else if bits := last.found[node.UID]; bits != 0 && !node.IsReady() {
			next.found[node.UID] = bits
		}
	}

	results := c.identify(ctx, pool, ready, since)
	for i, node := range ready {
		c.classify(&next, node, func(s int) result { return results[s][i] })
	}
	for uid, earlier := range last.missed {
		if current := next.missed[uid]; current != nil {
			current.watch = earlier.watch
		} else if next.unread[uid] || !earlier.alive && next.found[uid] == 0 {
			// Only finding a Node, or its Lease, settles a miss.
			next.missed[uid] = earlier
		}
	}
	for _, miss := range next.missed {
		miss.sawNothing = next.seen == 0
		miss.excused = isExcused(pool, miss.node, next.at)
	}
	if len(next.missed)+len(next.unread) > 0 {
		next.unclean = last.unclean + 1
	}
	slices.Sort(next.onlyByID)
	c.survey = next
	if next.seen > 0 {
		c.findReplacements(ctx, pool, since)
	}
	c.followMisses(ctx, pool)
}

// classify files one Node as found, unread or missed.
func (c *Checker) classify(next *survey, node *nodes.Node, resultOf func(s int) result) {
	var gone, unknown *result
	onlyByID := true
	for s := range c.Sources {
		switch r := resultOf(s); {
		case r.Exists():
			next.found[node.UID] |= 1 << s
			onlyByID = onlyByID && r.OnlyByID
		case r.Verdict == v1alpha1.VerdictGone && (gone == nil || r.showsReplacement()):
			gone = new(r)
		case r.Verdict == v1alpha1.VerdictUnknown:
			unknown = new(r)
		}
	}
	switch {
	case next.found[node.UID] != 0:
		if next.seen++; onlyByID && !node.OptOut.Active(next.at) {
			next.onlyByID = append(next.onlyByID, node.Name)
		}
	case unknown != nil:
		next.unread[node.UID] = true
		if next.failures[unknown.claim.Scope] == "" {
			next.failures[unknown.claim.Scope] = node.Name + ": " + unknown.Message
		}
	case gone != nil:
		key := c.goneKey(gone.claim)
		next.missed[node.UID] = &miss{
			node: node, claim: gone.claim, goneKey: key, byMemory: gone.OfKnown && gone.claim.By != infra.ByID,
			stale: gone.showsReplacement() || c.Memory.Has(node.UID, existence.StaleToken(key)),
		}
	default:
		return
	}
	next.asked++
}

// showsReplacement says whether the source sees a machine that a Ready Node cannot be running on.
func (r result) showsReplacement() bool {
	return r.Evidence == v1alpha1.EvidenceTerminated || r.Reason == v1alpha1.ReasonMachinePoweredOff
}

// Trust returns what the last survey showed. It may be called from any goroutine.
func (c *Checker) Trust() existence.Trust { return *c.trust.Load() }

func (c *Checker) publishTrust() {
	s := &c.survey
	trust := &existence.Trust{Surveyed: true, Unidentified: c.unidentified(), Asked: s.asked, Found: s.seen, Failure: s.failureIn("")}
	for uid, miss := range s.missed {
		switch {
		case miss.stale && miss.alive:
			trust.Stale = append(trust.Stale, existence.StaleNode{Name: miss.node.Name, UID: uid, NewID: miss.newID})
		case miss.stale, miss.excused:
		case miss.alive:
			trust.Blind = append(trust.Blind, miss.node.Name)
			trust.BlindToMemory = trust.BlindToMemory || miss.byMemory
		default:
			trust.Pending = append(trust.Pending, miss.node.Name)
		}
	}
	slices.Sort(trust.Blind)
	slices.Sort(trust.Pending)
	slices.SortFunc(trust.Stale, func(a, b existence.StaleNode) int { return cmp.Compare(a.Name, b.Name) })
	c.trust.Store(trust)
}
