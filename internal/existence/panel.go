package existence

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// lookTimeout bounds all of one source's calls for a round or a survey.
const lookTimeout = 3 * time.Minute

// Member is one of a policy's sources.
type Member struct {
	Name   string
	Source Source
	// Scrub, if set, takes credentials out of what the source says.
	Scrub func(string) string
}

// Roster is the cluster, as one policy sees it.
type Roster struct {
	Cluster []*nodes.Node
	// Own says whether the policy governs the Node.
	Own func(*nodes.Node) bool
	// GraceWindow and Interval are the policy's.
	GraceWindow, Interval time.Duration
	// OffIsGone is stoppedMachines: Delete.
	OffIsGone bool
}

// Panel is a policy's sources of one kind. They are judged together, since each
// may hold only some of the Nodes. One goroutine at a time calls Round, Survey and Tend.
type Panel struct {
	Kind string
	// Version changes with the sources' settings and Secrets.
	Version string

	members []Member
	memory  *Memory
	leases  nodes.LeaseReader
	now     func() time.Time

	// notTakenOver holds the Nodes that ruleOutTakeovers has checked, each with the start of its outage.
	notTakenOver map[types.UID]time.Time

	survey       survey
	surveyWanted atomic.Bool
	trust        atomic.Pointer[Trust]
}

// NewPanel returns a panel that has yet to make its first survey.
func NewPanel(kind, version string, members []Member, memory *Memory, leases nodes.LeaseReader, now func() time.Time) *Panel {
	panel := &Panel{Kind: kind, Version: version, members: members, memory: memory, leases: leases, now: now, notTakenOver: map[types.UID]time.Time{}}
	panel.trust.Store(&Trust{Surveyed: panel.ByHeartbeat(), NeedsNoSurvey: panel.ByHeartbeat()})
	return panel
}

// ByHeartbeat says whether the panel judges by heartbeats alone.
func (p *Panel) ByHeartbeat() bool { return p.members[0].Source.Manner().ByHeartbeat }

// Claims says whether any of the sources owns the Node.
func (p *Panel) Claims(node *nodes.Node) bool {
	return slices.ContainsFunc(p.members, func(member Member) bool {
		_, mine := member.Source.Claim(node)
		return mine
	})
}

// Disown is the answer for a Node that none of the sources owns.
func (p *Panel) Disown() Answer {
	var answer Answer
	for _, member := range p.members {
		answer.Sources = append(answer.Sources, v1alpha1.SourceVerdict{Source: member.Name, Verdict: v1alpha1.VerdictNotMine})
	}
	return answer
}

// testimony is what one source said of one Node in a round.
type testimony struct {
	Finding
	claim   Claim
	witness string
}

// Round answers many questions with one Look at each source.
func (p *Panel) Round(ctx context.Context, roster Roster, questions []Question) []Answer {
	at := p.now().Truncate(time.Microsecond)
	testimonies := make([][]testimony, len(p.members))
	p.eachMember(func(m int) { testimonies[m] = p.hear(ctx, m, roster, questions) })
	p.ruleOutTakeovers(ctx, roster, questions, testimonies)

	answers := make([]Answer, len(questions))
	var absent []int
	surveySince := at.Add(-surveyLasts)
	for q, question := range questions {
		answer := &answers[q]
		answer.At = at
		for m := range p.members {
			p.record(answer, m, question, testimonies[m][q])
		}
		weakenMisses(answer.Sources)
		decisive := Decisive(answer.Sources)
		if decisive.Verdict != v1alpha1.VerdictGone || question.Deleted {
			continue
		}
		for m := range p.members {
			if answer.Sources[m].Verdict == v1alpha1.VerdictGone && !p.ByHeartbeat() {
				answer.Sources[m].GoneKey = p.goneKey(testimonies[m][q].claim)
			}
		}
		if decisive.Evidence != v1alpha1.EvidenceTerminated {
			absent = append(absent, q)
			if question.SurveySince.After(surveySince) {
				surveySince = question.SurveySince
			}
		}
	}

	if len(absent) > 0 && (p.survey.at.Before(surveySince) || p.surveyWanted.Load()) {
		p.Survey(ctx, roster)
	}
	for _, q := range absent {
		for m := range p.members {
			if verdict := &answers[q].Sources[m]; verdict.Verdict == v1alpha1.VerdictGone && verdict.Evidence != v1alpha1.EvidenceTerminated {
				verdict.Doubts = p.doubts(m, testimonies[m][q])
			}
		}
	}
	done := p.now()
	for q := range answers {
		answers[q].Done = done
	}
	return answers
}

// weakenMisses grades the misses of one kind of source by the weakest: each source
// holds only some of the machines, and this one may be that of the source which is least sure.
func weakenMisses(verdicts []v1alpha1.SourceVerdict) {
	presumed := slices.ContainsFunc(verdicts, func(v v1alpha1.SourceVerdict) bool { return v.Reason == v1alpha1.ReasonMachinePresumedGone })
	for i := range verdicts {
		if presumed && verdicts[i].Reason == v1alpha1.ReasonMachineAbsent {
			verdicts[i].Evidence, verdicts[i].Reason = v1alpha1.EvidencePresumed, v1alpha1.ReasonMachinePresumedGone
		}
	}
}

func (p *Panel) eachMember(do func(m int)) {
	var others sync.WaitGroup
	for m := 1; m < len(p.members); m++ {
		others.Go(func() { do(m) })
	}
	do(0)
	others.Wait()
}

func (p *Panel) look(ctx context.Context, m int, roster Roster, query Query) []Finding {
	if len(query.Subjects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	query.Cluster = roster.Cluster
	findings := p.members[m].Source.Look(ctx, query)
	for i, finding := range findings {
		if scrub := p.members[m].Scrub; scrub != nil {
			findings[i].Message = scrub(finding.Message)
		}
		if finding.PoweredOff && roster.OffIsGone {
			findings[i] = Gone(v1alpha1.EvidenceAbsent, findings[i].Message+", which this policy counts as absent")
			findings[i].Reason = v1alpha1.ReasonMachinePoweredOff
		}
	}
	return findings
}

// hear asks one source about the suspects and, in the same Look, about their witnesses.
func (p *Panel) hear(ctx context.Context, m int, roster Roster, questions []Question) []testimony {
	testimonies := make([]testimony, len(questions))
	var query Query
	var asked []int
	for q, question := range questions {
		claim, mine := p.members[m].Source.Claim(question.Node)
		testimonies[q].claim = claim
		switch {
		case !mine:
			testimonies[q].Verdict = v1alpha1.VerdictNotMine
		case claim.Problem != "":
			testimonies[q].Finding = Unknown(claim.Problem)
		default:
			query.Subjects = append(query.Subjects, Subject{Node: question.Node, By: claim.By})
			query.Direct = query.Direct || question.Direct
			asked = append(asked, q)
		}
	}

	summoned := map[witnessClass][]int{}
	for _, q := range asked {
		if class := p.classOf(m, questions[q], testimonies[q].claim); !questions[q].Deleted && summoned[class] == nil {
			summoned[class] = p.summon(m, roster, class, &query)
		}
	}

	findings := p.look(ctx, m, roster, query)
	witnesses := p.witnessesAmong(m, summoned, query, findings)
	for i, q := range asked {
		t := &testimonies[q]
		t.Finding = p.unlessRefuted(questions[q].Node, t.claim, findings[i])
		t.witness = witnesses[p.classOf(m, questions[q], t.claim)]
		if t.Reason == v1alpha1.ReasonSuperseded {
			t.witness = t.OtherNode
		}
	}
	return testimonies
}

// record adds a source's testimony to an answer, with what carries over from the last one.
func (p *Panel) record(answer *Answer, m int, question Question, t testimony) {
	prior, manner := p.prior(m, question), p.members[m].Source.Manner()
	verdict := v1alpha1.SourceVerdict{Source: p.members[m].Name}
	finding := t.Finding

	if finding.Verdict == v1alpha1.VerdictGone && manner.AbsentFor > 0 {
		verdict.MissingSince = prior.MissingSince
		if verdict.MissingSince == nil {
			verdict.MissingSince = &metav1.MicroTime{Time: answer.At}
		}
		if due := verdict.MissingSince.Add(manner.AbsentFor); answer.At.Before(due) {
			finding = AwaitingTimeout("missing", verdict.MissingSince.Time, due)
		}
	}
	verdict.Verdict, verdict.Evidence, verdict.Reason, verdict.Message = finding.Verdict, finding.Evidence, finding.Reason, finding.Message
	if finding.Verdict == v1alpha1.VerdictGone {
		verdict.Witness = t.witness
	}
	if !finding.Exists() && finding.Reason != v1alpha1.ReasonVerdictRefuted && finding.Reason != v1alpha1.ReasonStaleProviderID {
		verdict.GoneKey = prior.GoneKey
	}
	if verdict.FoundWith = prior.FoundWith; finding.Sighted || p.foundBefore(m, question) {
		verdict.FoundWith = p.Version
	}

	heartbeat, _ := question.Node.LastHeartbeat()
	answer.Merge(Answer{
		Sources: []v1alpha1.SourceVerdict{verdict},
		GoneAt:  finding.GoneAt,
		Returned: question.Deleted && finding.Reason == v1alpha1.ReasonMachineRunning && finding.OtherNode == "" &&
			answer.At.Sub(heartbeat) >= manner.SightingLag,
	})
}

func (p *Panel) prior(m int, question Question) v1alpha1.SourceVerdict {
	for _, verdict := range question.Prior {
		if verdict.Source == p.members[m].Name {
			return verdict
		}
	}
	return v1alpha1.SourceVerdict{}
}
