package existence

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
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
	// found has one bit for each member that found the Node. A Node that goes NotReady keeps its bits.
	found  map[types.UID]uint8
	missed map[types.UID]*miss
	// unread are the Nodes that could not be looked up, and failures the cause in each scope.
	unread   map[types.UID]bool
	failures map[string]string
	// unclean counts the surveys in a row that missed a Node or failed.
	unclean  int
	polledAt time.Time
}

func (s *survey) foundBy(m int, uid types.UID) bool { return s.found[uid]&(1<<m) != 0 }

func (s *survey) failureIn(scope string) string {
	for _, failed := range slices.Sorted(maps.Keys(s.failures)) {
		if failed == scope || failed == "" || scope == "" {
			return s.failures[failed]
		}
	}
	return ""
}

// RequestSurvey brings the next survey forward. It may be called from any goroutine.
func (p *Panel) RequestSurvey() { p.surveyWanted.Store(true) }

// NextDuty is when Tend has work to do.
func (p *Panel) NextDuty(interval time.Duration) time.Time {
	next := p.nextSurvey(interval)
	for _, miss := range p.survey.missed {
		if poll := p.survey.polledAt.Add(min(interval, miss.lease.Term()/4)); !miss.alive && poll.Before(next) {
			next = poll
		}
	}
	return next
}

func (p *Panel) nextSurvey(interval time.Duration) time.Time {
	pause := surveyEvery
	switch {
	case p.surveyWanted.Load():
		pause = interval / 5
	case p.survey.unclean > 0:
		pause = min(pause, min(interval, surveyEvery)<<min(p.survey.unclean-1, 12))
	}
	return p.survey.at.Add(pause)
}

// Tend makes the survey if it is due, and follows the Leases of the Nodes that the last one missed.
func (p *Panel) Tend(ctx context.Context, roster Roster) {
	if p.now().Before(p.nextSurvey(roster.Interval)) {
		p.followMisses(ctx, roster)
	} else {
		p.Survey(ctx, roster)
	}
}

// Survey looks up all of the policy's Ready Nodes.
func (p *Panel) Survey(ctx context.Context, roster Roster) {
	p.surveyWanted.Store(false)
	if p.ByHeartbeat() {
		p.survey.at = p.now()
		return
	}
	last := p.survey
	next := survey{at: p.now(), found: map[types.UID]uint8{}, missed: map[types.UID]*miss{}, unread: map[types.UID]bool{}, failures: map[string]string{}}
	checked := p.notTakenOver
	p.notTakenOver = map[types.UID]time.Time{}
	var ready []*nodes.Node
	for _, node := range roster.Cluster {
		if since, ok := checked[node.UID]; ok && !node.IsReady() {
			p.notTakenOver[node.UID] = since
		}
		if node.IsReady() && roster.Own(node) {
			ready = append(ready, node)
		} else if bits := last.found[node.UID]; bits != 0 && !node.IsReady() {
			next.found[node.UID] = bits
		}
	}

	testimonies := make([][]testimony, len(p.members))
	p.eachMember(func(m int) { testimonies[m] = p.canvass(ctx, m, roster, ready) })
	for i, node := range ready {
		p.tally(&next, node, func(m int) testimony { return testimonies[m][i] })
	}
	for uid, earlier := range last.missed {
		if current := next.missed[uid]; current != nil {
			current.alive, current.lease, current.watchedSince = earlier.alive, earlier.lease, earlier.watchedSince
		} else if next.unread[uid] || !earlier.alive && next.found[uid] == 0 {
			// Only finding a Node, or its Lease, settles a miss.
			next.missed[uid] = earlier
		}
	}
	for _, miss := range next.missed {
		miss.sawNothing = next.seen == 0
		miss.excused = miss.node.OptOut.Active(next.at) || next.at.Sub(miss.node.Created) < roster.GraceWindow
	}
	if len(next.missed)+len(next.unread) > 0 {
		next.unclean = last.unclean + 1
	}
	p.survey = next
	if next.seen > 0 {
		p.findReplacements(ctx, roster)
	}
	p.followMisses(ctx, roster)
}

// canvass looks the Nodes up at one source. Those that it cannot look up are NotMine.
func (p *Panel) canvass(ctx context.Context, m int, roster Roster, ready []*nodes.Node) []testimony {
	testimonies := make([]testimony, len(ready))
	var query Query
	var asked []int
	for i, node := range ready {
		claim, mine := p.members[m].Source.Claim(node)
		testimonies[i] = testimony{claim: claim, Finding: Finding{Verdict: v1alpha1.VerdictNotMine}}
		if mine && claim.Problem == "" {
			query.Subjects, asked = append(query.Subjects, Subject{Node: node, By: claim.By}), append(asked, i)
		}
	}
	for i, finding := range p.look(ctx, m, roster, query) {
		testimonies[asked[i]].Finding = finding
	}
	return testimonies
}

// tally files one Node as found, unread or missed.
func (p *Panel) tally(s *survey, node *nodes.Node, testimonyOf func(m int) testimony) {
	var gone, unknown *testimony
	for m := range p.members {
		switch t := testimonyOf(m); {
		case t.Exists():
			s.found[node.UID] |= 1 << m
			p.unlessRefuted(node, t.claim, t.Finding)
		case t.Verdict == v1alpha1.VerdictGone && (gone == nil || t.showsReplacement()):
			gone = new(t)
		case t.Verdict == v1alpha1.VerdictUnknown:
			unknown = new(t)
		}
	}
	switch {
	case s.found[node.UID] != 0:
		s.seen++
	case unknown != nil:
		s.unread[node.UID] = true
		if s.failures[unknown.claim.Scope] == "" {
			s.failures[unknown.claim.Scope] = node.Name + ": " + unknown.Message
		}
	case gone != nil:
		key := p.goneKey(gone.claim)
		s.missed[node.UID] = &miss{
			node: node, claim: gone.claim, goneKey: key,
			stale: gone.showsReplacement() || p.memory.has(node.UID, staleToken(key)),
		}
	default:
		return
	}
	s.asked++
}

// showsReplacement says whether the source sees a machine that a Ready Node cannot be running on.
func (t testimony) showsReplacement() bool {
	return t.Evidence == v1alpha1.EvidenceTerminated || t.Reason == v1alpha1.ReasonMachinePoweredOff
}
