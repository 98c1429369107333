package trust

import (
	"cmp"
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// surveyTTL is the greatest age of a survey on which absence may rest.
const surveyTTL = 10 * time.Minute

// round is one batch of questions, with one call to each source.
type round struct {
	*Checker
	pool     existence.Pool
	recall   *existence.Recall
	at       time.Time
	suspects []suspect
	// firstWitness is where in the cluster the search for witnesses starts, for all of the sources alike.
	firstWitness int
}

// suspect is a Node that is asked about, with a report from each source.
type suspect struct {
	*existence.Question
	reports []report
}

// report is what one source said of one suspect.
type report struct {
	existence.Finding
	source   *sourceset.Source
	question *existence.Question
	claim    existence.Claim
	// known is the Node's remembered machine, if this source found it.
	known *existence.Identity
	// witness is a Ready Node that the source found in the same call.
	witness string
}

// prior is what the source said last time.
func (r *report) prior() v1alpha1.SourceVerdict { return priorOf(r.source, r.question) }

func priorOf(source *sourceset.Source, question *existence.Question) v1alpha1.SourceVerdict {
	for _, verdict := range question.Prior {
		if verdict.Source == source.Name {
			return verdict
		}
	}
	return v1alpha1.SourceVerdict{}
}

// restsOnMemory says whether a Node that has no id of its own is looked for by the id of its remembered machine.
func restsOnMemory(claim existence.Claim, known *existence.Identity) bool {
	return claim.By != infra.ByID && known != nil && known.Machine != ""
}

// Round implements existence.Checker.
func (c *Checker) Round(ctx context.Context, pool existence.Pool, questions []existence.Question) []existence.Answer {
	r := &round{Checker: c, pool: pool, recall: c.Memory.Recall(pool.Cluster), at: c.Now().Truncate(time.Microsecond)}
	r.firstWitness = int(c.witnessesFrom.Load())
	for i := range questions {
		r.suspects = append(r.suspects, suspect{&questions[i], make([]report, len(c.Sources))})
	}
	c.InParallel(func(source *sourceset.Source) { r.ask(ctx, source) })
	r.ruleOutTakeovers(ctx)

	answers := make([]existence.Answer, len(questions))
	for i, suspect := range r.suspects {
		answers[i] = r.answer(suspect)
	}
	r.checkAgainstSurvey(ctx, answers)
	r.probeHosts(ctx, answers)

	done := c.Now()
	for i := range answers {
		answers[i].Done = done
	}
	return answers
}

// ask asks one source about the suspects and, in the same call, about their witnesses.
func (r *round) ask(ctx context.Context, source *sourceset.Source) {
	request := existence.Request{Recall: r.recall, At: r.Now()}
	var asked []*report
	for _, suspect := range r.suspects {
		claim, mine := source.Claim(suspect.Node)
		own := &suspect.reports[source.Index]
		*own = report{source: source, question: suspect.Question, claim: claim}
		if !mine {
			continue
		}
		if claim.Problem != "" {
			own.Finding = existence.Undecided(claim.Problem)
			continue
		}
		known := r.knownFor(suspect.Question)
		if known != nil && (known.Source == source.Digest || own.foundDeletedNodesMachine()) {
			own.known = known
		}
		request.Subjects = append(request.Subjects, existence.Subject{Node: suspect.Node, By: claim.By, Known: known, ListedSince: suspect.ListedSince})
		request.Direct = request.Direct || suspect.Direct
		asked = append(asked, own)
	}
	panels := r.addWitnesses(source, asked, &request)

	findings := source.Observe(ctx, r.pool, request)
	witnesses := r.hearWitnesses(source, panels, request.Subjects, findings)
	for i, own := range asked {
		r.LiftRefutation(own.question.Node, own.claim, findings[i])
		own.Finding = findings[i]
		own.witness = witnesses[r.classOf(own)]
		if own.belongsToAnotherSource() {
			own.Finding = existence.Finding{}
		}
		if own.Outcome.IsSuperseded() {
			own.witness = own.Machine.OtherNode
		}
	}
}

// foundDeletedNodesMachine says whether the record names this source as the one that had remembered the machine.
func (r *report) foundDeletedNodesMachine() bool {
	return r.question.Deleted && r.prior().Machine != ""
}

// belongsToAnotherSource says whether the source misses a machine that another of its kind has found, and speaks for.
func (r *report) belongsToAnotherSource() bool {
	missesRemembered := r.By == existence.ByRememberedID && r.Outcome == existence.Absent
	return missesRemembered && r.known == nil && !r.question.Deleted
}

// knownFor returns the machine to look for. That of a deleted Node has left the memory, and is in its record.
func (r *round) knownFor(question *existence.Question) *existence.Identity {
	if !question.Deleted {
		return r.Known(r.recall, question.Node)
	}
	if machine := r.recordedMachine(question); machine != "" {
		return &existence.Identity{Machine: machine}
	}
	return nil
}

func (r *round) recordedMachine(question *existence.Question) string {
	machine := ""
	for i := range r.Sources {
		machine = cmp.Or(machine, priorOf(&r.Sources[i], question).Machine)
	}
	return machine
}

// checkAgainstSurvey adds the doubts about each Gone that rests on a miss. A machine that is marked destroyed needs no such proof.
func (r *round) checkAgainstSurvey(ctx context.Context, answers []existence.Answer) {
	if r.ReadsOnlyPower() {
		// A BMC that answers with the Node's own UUID is its own proof, whatever the other BMCs say.
		return
	}
	var missed []int
	surveySince := r.at.Add(-surveyTTL)
	for i, suspect := range r.suspects {
		if !suspect.NeedsProof() || !restsOnMiss(existence.Decisive(answers[i].Sources).Outcome) {
			continue
		}
		missed = append(missed, i)
		if !suspect.Early && suspect.SurveySince.After(surveySince) {
			surveySince = suspect.SurveySince
		}
	}
	if len(missed) == 0 {
		return
	}

	r.EnsureSurvey(ctx, r.pool, surveySince)
	for _, i := range missed {
		for _, report := range r.suspects[i].reports {
			verdict := &answers[i].Sources[report.source.Index]
			if restsOnMiss(existence.OutcomeOf(*verdict)) {
				verdict.Doubts = append(verdict.Doubts, r.doubts(&report)...)
			}
		}
	}
}

func restsOnMiss(outcome existence.Outcome) bool {
	return outcome.IsGone() && outcome != existence.Terminated
}
