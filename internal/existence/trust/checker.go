// Package trust asks a policy's sources, and makes them prove that they can see: by a witness in
// each round, by a survey of the Ready Nodes, and by the verdicts that Nodes have refuted.
package trust

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Config is a policy's sources of one kind. They are judged together, since each may hold only some of the Nodes.
type Config struct {
	Kind    string
	Sources []NamedSource
	// Version changes with the sources' settings and credentials. Records and the Memory hold it.
	// FormerVersion is what they hold if an earlier release, which went by each Secret's resourceVersion, wrote them.
	Version, FormerVersion string

	Memory *existence.Memory
	Leases nodes.LeaseReader
	Now    func() time.Time
	// SettledAt, if set, is when the sources' answers stop changing, as in a forecast. A clean survey from after then stands for all later ones.
	SettledAt time.Time
}

// Checker implements existence.Checker.
type Checker struct {
	Config
	// notTakenOver holds the Nodes that ruleOutTakeovers has checked, each with the start of its outage.
	notTakenOver map[types.UID]time.Time

	survey survey
	// surveyWanted is when the next survey was asked for, or nil if it was not.
	surveyWanted atomic.Pointer[time.Time]
	inquiries    inquiries
	// witnessesFrom is where in the cluster the search for witnesses starts.
	witnessesFrom atomic.Int64
	// lostToken marks a Node whose refuted verdicts may have been lost.
	lostToken string
	trust     atomic.Pointer[existence.Trust]
}

// New returns a Checker that has yet to make its first survey.
func New(config Config) *Checker {
	c := &Checker{Config: config, notTakenOver: map[types.UID]time.Time{}}
	c.trust.Store(&existence.Trust{Surveyed: c.ByHeartbeat(), NeedsNoSurvey: c.ByHeartbeat()})
	c.survey = newSurvey(time.Time{})
	c.inquiries.byNode = map[types.UID]*inquiry{}
	if !c.ByHeartbeat() {
		c.lostToken = c.Memory.LostToken(c.Kind)
	}
	c.Memory.ReplaceSuffix(":"+cmp.Or(c.FormerVersion, c.Version), ":"+c.Version)
	return c
}

// ByHeartbeat says whether the sources judge by heartbeats alone.
func (c *Checker) ByHeartbeat() bool { return c.Sources[0].Source.Behavior().ByHeartbeat }

// Claims says whether any of the sources owns the Node.
func (c *Checker) Claims(node *nodes.Node) bool {
	return slices.ContainsFunc(c.Sources, func(source NamedSource) bool {
		_, mine := source.claim(node)
		return mine
	})
}

// NotMine is the answer for a Node that none of the sources owns.
func (c *Checker) NotMine() existence.Answer {
	var answer existence.Answer
	for _, source := range c.Sources {
		answer.Sources = append(answer.Sources, v1alpha1.SourceVerdict{Source: source.Name, Verdict: v1alpha1.VerdictNotMine})
	}
	return answer
}

// result is what one source said of one Node in a round.
type result struct {
	existence.Finding
	claim   existence.Claim
	witness string
	// known is the Node's remembered machine, if this source found it.
	known *existence.Identity
}

// Round answers many questions with one Look at each source.
func (c *Checker) Round(ctx context.Context, pool existence.Pool, questions []existence.Question) []existence.Answer {
	at := c.Now().Truncate(time.Microsecond)
	results, recall := make([][]result, len(c.Sources)), c.Memory.Recall(pool.Cluster)
	c.eachSource(func(s int) { results[s] = c.askSource(ctx, s, pool, recall, questions) })
	c.ruleOutTakeovers(ctx, pool, recall, questions, results)

	answers := make([]existence.Answer, len(questions))
	var absent []int
	surveySince := at.Add(-surveyLasts)
	for q, question := range questions {
		answer := &answers[q]
		answer.At = at
		for s := range c.Sources {
			results[s][q].Finding = c.weakenIfRefuted(pool, question.Node, results[s][q])
			c.record(answer, s, question, results[s][q])
		}
		weakenMisses(answer.Sources)
		decisive := existence.Decisive(answer.Sources)
		if decisive.Verdict != v1alpha1.VerdictGone || question.Deleted {
			continue
		}
		for s := range c.Sources {
			c.addHistory(&answer.Sources[s], question.Node, results[s][q].claim)
		}
		if decisive.Evidence != v1alpha1.EvidenceTerminated {
			absent = append(absent, q)
			if !question.Early && question.SurveySince.After(surveySince) {
				surveySince = question.SurveySince
			}
		}
	}

	if len(absent) > 0 && (c.survey.at.Before(surveySince) || c.surveyWanted.Load() != nil) {
		c.surveyAfter(ctx, pool, surveySince)
	}
	for _, q := range absent {
		for s := range c.Sources {
			if verdict := &answers[q].Sources[s]; verdict.Verdict == v1alpha1.VerdictGone && verdict.Evidence != v1alpha1.EvidenceTerminated {
				verdict.Doubts = append(verdict.Doubts, c.doubts(s, questions[q].Node, results[s][q])...)
			}
		}
	}
	done := c.Now()
	for q := range answers {
		answers[q].Done = done
	}
	return answers
}

// addHistory gives a Gone the doubts that the Node's past raises, and the key under which a sign of life would refute it.
func (c *Checker) addHistory(verdict *v1alpha1.SourceVerdict, node *nodes.Node, claim existence.Claim) {
	if verdict.Verdict != v1alpha1.VerdictGone || c.ByHeartbeat() {
		return
	}
	verdict.GoneKey = c.goneKey(claim)
	verdict.OnlyOff = verdict.Reason == v1alpha1.ReasonMachinePoweredOff
	if existence.IsRefuted(verdict.Reason) {
		verdict.Doubts = append(verdict.Doubts, refutedDoubt(node, verdict.Reason))
	}
	if c.Memory.Has(node.UID, c.lostToken) {
		verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{Reason: v1alpha1.ReasonMemoryLost, Message: lostMessage})
	}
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

func (c *Checker) eachSource(do func(s int)) {
	var others sync.WaitGroup
	for s := 1; s < len(c.Sources); s++ {
		others.Go(func() { do(s) })
	}
	do(0)
	others.Wait()
}

// askSource asks one source about the suspects and, in the same Look, about their witnesses.
func (c *Checker) askSource(ctx context.Context, s int, pool existence.Pool, recall *existence.Recall, questions []existence.Question) []result {
	results := make([]result, len(questions))
	query := existence.Query{Recall: recall, At: c.Now()}
	var asked []int
	for q, question := range questions {
		claim, mine := c.Sources[s].claim(question.Node)
		results[q].claim = claim
		switch {
		case !mine:
			results[q].Verdict = v1alpha1.VerdictNotMine
		case claim.Problem != "":
			results[q].Finding = existence.Unknown(claim.Problem)
		default:
			query.Subjects = append(query.Subjects, existence.Subject{Node: question.Node, By: claim.By, Known: c.knownFor(recall, question), ListedSince: question.ListedSince})
			query.Direct = query.Direct || question.Direct
			asked = append(asked, q)
		}
	}

	var classes []witnessClass
	wanted, added := map[witnessClass]int{}, map[witnessClass][]int{}
	for i, q := range asked {
		if known := query.Subjects[i].Known; known != nil && known.Source == c.Sources[s].Digest {
			results[q].known = known
		}
		class, count := c.classOf(s, questions[q], results[q]), c.witnessesFor(s, questions[q], results[q])
		if count > 0 && wanted[class] == 0 {
			classes = append(classes, class)
		}
		wanted[class] = max(wanted[class], count)
	}
	for _, class := range classes {
		added[class] = c.addWitnesses(s, pool, class, wanted[class], &query)
	}

	findings := c.Sources[s].look(ctx, pool, query)
	witnesses := c.witnessesAmong(s, added, query, findings)
	for i, q := range asked {
		r := &results[q]
		c.liftRefutation(questions[q].Node, r.claim, findings[i])
		r.Finding = findings[i]
		r.witness = witnesses[c.classOf(s, questions[q], *r)]
		if r.OfKnown && r.known == nil && r.Reason == v1alpha1.ReasonMachineAbsent && !questions[q].Deleted {
			// Another source of this kind holds the machine, and speaks for it.
			r.Finding = existence.Finding{Verdict: v1alpha1.VerdictNotMine}
		}
		if r.Reason == v1alpha1.ReasonSuperseded {
			r.witness = r.OtherNode
		}
	}
	return results
}

// record adds a source's result to an answer, with what carries over from the last one.
func (c *Checker) record(answer *existence.Answer, s int, question existence.Question, r result) {
	prior, behavior := c.prior(s, question), c.Sources[s].Source.Behavior()
	verdict := v1alpha1.SourceVerdict{Source: c.Sources[s].Name}
	finding := r.Finding

	if finding.Verdict == v1alpha1.VerdictGone && behavior.AbsentFor > 0 {
		verdict.MissingSince = prior.MissingSince
		if verdict.MissingSince == nil {
			verdict.MissingSince = &metav1.MicroTime{Time: answer.At}
		}
		if due := verdict.MissingSince.Add(behavior.AbsentFor); answer.At.Before(due) {
			finding = existence.AwaitingTimeout("missing", verdict.MissingSince.Time, due)
			finding.Lingers = true
		}
	}
	if finding.Lingers {
		answer.Lingering = append(answer.Lingering, verdict.Source)
	}
	verdict.Verdict, verdict.Evidence, verdict.Reason, verdict.Message = finding.Verdict, finding.Evidence, finding.Reason, finding.Message
	if finding.Verdict == v1alpha1.VerdictGone {
		verdict.Witness = r.witness
	}
	if !finding.Exists() && !existence.IsRefuted(finding.Reason) {
		verdict.GoneKey = prior.GoneKey
		verdict.OnlyOff = existence.WasOnlyOff(prior)
	}
	if verdict.FoundWith = prior.FoundWith; finding.Sighted || c.foundBefore(s, question, r) {
		verdict.FoundWith = c.Version
	}
	if r.known != nil {
		verdict.Machine = r.known.Machine
	}
	verdict.ControlPlane = prior.ControlPlane || r.known != nil && r.known.ControlPlane || r.Identity != nil && r.Identity.ControlPlane

	if other := finding.PassedOver; other != nil {
		instead := v1alpha1.SourceVerdict{Source: verdict.Source, Verdict: other.Verdict, Evidence: other.Evidence, Reason: other.Reason, Message: c.Sources[s].scrub(other.Message)}
		answer.PassedOver = append(answer.PassedOver, instead)
	}

	answer.Merge(existence.Answer{
		Sources: []v1alpha1.SourceVerdict{verdict},
		GoneAt:  finding.GoneAt,
		Returned: question.Deleted && finding.Reason == v1alpha1.ReasonMachineRunning && finding.OtherNode == "" && !finding.Replacement &&
			(finding.OfKnown || c.recordedMachine(question) == "") && answer.At.Sub(question.Node.Since) >= behavior.SightingLag,
	})
}

// knownFor returns the machine to look for. That of a deleted Node has left the memory, and is in its record.
func (c *Checker) knownFor(recall *existence.Recall, question existence.Question) *existence.Identity {
	if !question.Deleted {
		return c.known(recall, question.Node)
	}
	if machine := c.recordedMachine(question); machine != "" {
		return &existence.Identity{Machine: machine}
	}
	return nil
}

func (c *Checker) recordedMachine(question existence.Question) (machine string) {
	for s := range c.Sources {
		machine = cmp.Or(machine, c.prior(s, question).Machine)
	}
	return machine
}

func (c *Checker) prior(s int, question existence.Question) v1alpha1.SourceVerdict {
	for _, verdict := range question.Prior {
		if verdict.Source == c.Sources[s].Name {
			return verdict
		}
	}
	return v1alpha1.SourceVerdict{}
}
