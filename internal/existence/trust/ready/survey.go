package ready

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const surveyEvery = time.Hour

// survey sums up the last look at all of a policy's Ready Nodes.
type survey struct {
	at time.Time
	// seen of the asked Nodes were found.
	asked, seen int
	// onlyByMemory names the Nodes that none of their keys found, but only their remembered machine.
	onlyByMemory []string
	// failures holds, for each scope, why a Node could not be looked up.
	failures map[string]string
	// unclean counts the surveys in a row that missed a Node or failed.
	unclean int

	// polledAt is when the Leases of the missed Nodes were last read.
	polledAt time.Time
	// shortestTerm is that of the Leases that have yet to tell, or zero if there is none.
	shortestTerm time.Duration
}

// count adds one Node to the sums.
func (s *survey) count(node *nodes.Node, sight sighting) {
	if sight == (sighting{}) {
		// No source owns the Node.
		return
	}
	s.asked++
	if sight.foundBy != 0 {
		s.seen++
	}
	if sight.onlyByMemory && !node.OptOut.Active(s.at) {
		s.onlyByMemory = append(s.onlyByMemory, node.Name)
	}
	if sight.failed != nil && s.failures[sight.failed.claim.Scope] == "" {
		failure := node.Name + ": " + sight.failed.Detail
		if note := sight.failed.source.FailureNote; note != "" {
			failure += " (" + note + ")"
		}
		s.failures[sight.failed.claim.Scope] = failure
	}
}

func (s *survey) notePending(m *miss) {
	if m.renewed {
		return
	}
	if term := m.first.Term(); s.shortestTerm == 0 || term < s.shortestTerm {
		s.shortestTerm = term
	}
}

// FailureIn says why the last survey could not look up every Ready Node in a scope, or in any if that is empty.
func (t *Tracker) FailureIn(scope string) string {
	for _, failed := range slices.Sorted(maps.Keys(t.survey.failures)) {
		if failed == scope || failed == "" || scope == "" {
			return t.survey.failures[failed]
		}
	}
	return ""
}

// FoundOnlyByMemory names the Ready Nodes that none of their own keys found, but only the id of their remembered machine.
func (t *Tracker) FoundOnlyByMemory() []string { return t.survey.onlyByMemory }

// Contradicts says whether a later finding about a Ready Node, by the keys of its claim, shows the survey to be out of date.
func (t *Tracker) Contradicts(source *sourceset.Source, subject existence.Subject, finding existence.Finding) bool {
	node := subject.Node
	// The survey uses the memory. Without that, a Node may well be found or missed in spite of the survey.
	withoutMemory := subject.Known == nil
	if finding.Outcome.IsGone() {
		expected := withoutMemory && slices.Contains(t.survey.onlyByMemory, node.Name)
		return t.FoundBy(source, node.UID) && !expected
	}
	if !finding.Exists() {
		return false
	}
	last := t.get(node.UID)
	if last.miss != nil {
		expected := withoutMemory && last.miss.byMemory
		return !expected
	}
	return last.unread
}

// RequestSurvey brings the next survey forward. It may be called from any goroutine.
func (t *Tracker) RequestSurvey() { t.surveyWanted.Store(new(t.sources.Now())) }

// NextSurveyStep is when SurveyStep has work to do.
func (t *Tracker) NextSurveyStep(interval time.Duration) time.Time {
	next := t.nextSurvey(interval)
	if t.survey.shortestTerm == 0 {
		return next
	}
	// A kubelet renews its Lease four times in a term.
	poll := t.survey.polledAt.Add(min(interval, t.survey.shortestTerm/4))
	if poll.Before(next) {
		return poll
	}
	return next
}

func (t *Tracker) nextSurvey(interval time.Duration) time.Time {
	if t.surveyWanted.Load() != nil {
		return t.survey.at.Add(interval / 5)
	}
	if t.survey.unclean == 0 {
		return t.survey.at.Add(surveyEvery)
	}
	const maxDoublings = 12
	pause := min(interval, surveyEvery) << min(t.survey.unclean-1, maxDoublings)
	return t.survey.at.Add(min(pause, surveyEvery))
}

// SurveyStep makes the survey if it is due, and follows the Leases of the Nodes that the last one missed.
func (t *Tracker) SurveyStep(ctx context.Context, pool existence.Pool) {
	if t.sources.Now().Before(t.nextSurvey(pool.Interval)) {
		t.followMisses(ctx, pool)
	} else {
		t.Survey(ctx, pool)
	}
}

// Survey looks up all of the policy's Ready Nodes.
func (t *Tracker) Survey(ctx context.Context, pool existence.Pool) {
	t.surveyAfter(ctx, pool, time.Time{})
}

// EnsureSurvey makes a survey, unless there has been one since then and no other is asked for.
func (t *Tracker) EnsureSurvey(ctx context.Context, pool existence.Pool, since time.Time) {
	if t.survey.at.Before(since) || t.surveyWanted.Load() != nil {
		t.surveyAfter(ctx, pool, since)
	}
}

// surveyAfter may use what the provider has just shown another policy, unless that is from before since.
func (t *Tracker) surveyAfter(ctx context.Context, pool existence.Pool, since time.Time) {
	wanted := t.surveyWanted.Swap(nil)
	if t.sources.ByHeartbeat() || (wanted == nil && t.isSettled()) {
		t.survey.at = t.sources.Now()
		return
	}
	if wanted != nil {
		pool = pool.Current()
	}
	since = latest(since, t.sources.Now().Add(-pool.Interval/5), t.survey.at.Add(time.Nanosecond))
	if wanted != nil && !t.survey.at.IsZero() {
		// An answer from before the cause of this survey would not show that cause.
		since = latest(since, *wanted)
	}

	t.onSurvey(pool.Cluster)
	var batch []*nodes.Node
	for _, node := range pool.Cluster {
		if node.IsReady() && pool.Own(node) {
			batch = append(batch, node)
		}
	}
	startedAt := t.sources.Now()
	t.fileSurvey(pool, startedAt, t.lookUp(ctx, pool, batch, since))
	if t.survey.seen > 0 {
		t.findReplacements(ctx, pool, since)
	}
	t.followMisses(ctx, pool)
}

// isSettled says whether a forecast has had the clean survey that stands for all later ones.
func (t *Tracker) isSettled() bool {
	settledAt := t.sources.SettledAt
	return !settledAt.IsZero() && t.survey.at.After(settledAt) && t.survey.unclean == 0
}

// fileSurvey replaces what the entries hold from the last survey.
func (t *Tracker) fileSurvey(pool existence.Pool, at time.Time, looks []look) {
	next := survey{at: at, failures: map[string]string{}}
	sightings := make(map[types.UID]sighting, len(looks))
	for _, look := range looks {
		sight := look.sighting()
		next.count(look.node, sight)
		sightings[look.node.UID] = sight
		t.edit(look.node.UID).resurvey(sight, t.newMiss(look.node, sight))
	}
	t.forgetUnasked(pool, sightings)

	for _, e := range t.entries {
		if e.miss != nil {
			e.miss.sawNothing = next.seen == 0
			e.miss.excused = isExcused(pool, e.miss.node, at)
		}
	}
	if !t.isClean() {
		next.unclean = t.survey.unclean + 1
	}
	slices.Sort(next.onlyByMemory)
	t.survey = next
}

// forgetUnasked updates the entries of the Nodes that a survey has left out: those that are NotReady, deleted, or another policy's.
func (t *Tracker) forgetUnasked(pool existence.Pool, asked map[types.UID]sighting) {
	notReady := map[types.UID]bool{}
	for _, node := range pool.Cluster {
		if !node.IsReady() {
			notReady[node.UID] = true
		}
	}
	for uid, e := range t.entries {
		if _, ok := asked[uid]; ok {
			continue
		}
		var sight sighting
		if notReady[uid] {
			sight.foundBy = e.foundBy
		}
		e.resurvey(sight, nil)
	}
}

// resurvey puts a survey's sighting in the entry. missed is nil unless that is a miss.
func (e *entry) resurvey(sight sighting, missed *miss) {
	earlier := e.miss
	e.foundBy = sight.foundBy
	e.unread = sight.failed != nil
	e.miss = missed
	if earlier == nil {
		return
	}
	if missed != nil {
		missed.leaseWatch = earlier.leaseWatch
		return
	}
	// Only finding the Node, or its Lease, settles a miss.
	stillPending := !earlier.renewed && e.foundBy == 0
	if e.unread || stillPending {
		e.miss = earlier
	}
}

func (t *Tracker) isClean() bool {
	for _, e := range t.entries {
		if e.miss != nil || e.unread {
			return false
		}
	}
	return true
}
