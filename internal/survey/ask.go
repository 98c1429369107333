package survey

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/terminal"
)

// Reply is what the sources say of a Node.
type Reply struct {
	Now existence.Answer
	// Lapsed is what they will say from Now.GoneAt on, if nothing changes. It is unset with no such time.
	Lapsed existence.Answer
}

// At returns the answer that the sources would give at that time.
func (r Reply) At(at time.Time) existence.Answer {
	answer := r.Now
	if !answer.GoneAt.IsZero() && !at.Before(answer.GoneAt) {
		answer = r.Lapsed
	}
	answer.At, answer.Done = at, at
	return answer
}

// NoSoonerThan puts off a time-out that runs from the first question, for a Node that the operator would not ask about until then.
func (r Reply) NoSoonerThan(firstAsked time.Time) Reply {
	observed := slices.ContainsFunc(r.Now.Sources, func(v v1alpha1.SourceVerdict) bool { return v.MissingSince != nil })
	if observed && !r.Now.GoneAt.IsZero() && firstAsked.After(r.Now.At) {
		r.Now.GoneAt = r.Now.GoneAt.Add(firstAsked.Sub(r.Now.At))
	}
	return r
}

// Ask puts the questions to a policy's sources in one round.
func (s *Sources) Ask(ctx context.Context, pool *Pool, questions []existence.Question) []Reply {
	s.progress("Asking the sources of %s about %s", pool.Name, terminal.Count(len(questions), "NotReady Node"))
	roster := s.Policies.Roster(pool.Policy, s.Nodes)
	replies := make([]Reply, len(questions))
	impatient := s.withoutSilence(ctx, pool)
	for p, panel := range pool.panels {
		answers := round(ctx, panel, roster, questions, func(q int) bool { return panel.Claims(questions[q].Node) })
		timed := func(q int) bool { return !answers[q].GoneAt.IsZero() }
		// Only a Gone comes with its witness and its doubts, so those that wait for a time-out are asked about as if it had passed.
		lapsed := round(ctx, impatient[p], roster, longMissing(questions, answers), timed)
		for q := range replies {
			if !timed(q) {
				lapsed[q] = answers[q]
			}
			replies[q].Now.Merge(answers[q])
			replies[q].Lapsed.Merge(lapsed[q])
		}
	}
	return replies
}

// round answers the chosen questions, and disowns the rest.
func round(ctx context.Context, panel sources.Panel, roster existence.Roster, questions []existence.Question, chosen func(int) bool) []existence.Answer {
	answers := make([]existence.Answer, len(questions))
	var asked []existence.Question
	var places []int
	for q, question := range questions {
		if answers[q] = panel.Disown(); chosen(q) {
			asked, places = append(asked, question), append(places, q)
		}
	}
	if len(asked) > 0 {
		for i, answer := range panel.Round(ctx, roster, asked) {
			answers[places[i]] = answer
		}
	}
	return answers
}

// withoutSilence returns the pool's panels, with a lease source that does not wait.
func (s *Sources) withoutSilence(ctx context.Context, pool *Pool) sources.Panels {
	entries := pool.entries()
	for _, entry := range entries {
		if entry.Lease != nil {
			entry.Lease.SilentFor = "1s"
		}
	}
	return s.Gatherer.Sources.Panels(ctx, entries, pool.panels)
}

// longMissing returns the questions, as if each machine had been seen missing for ever.
func longMissing(questions []existence.Question, answers []existence.Answer) []existence.Question {
	questions = slices.Clone(questions)
	for q := range questions {
		questions[q].Prior = slices.Clone(answers[q].Sources)
		for i := range questions[q].Prior {
			questions[q].Prior[i].MissingSince = &metav1.MicroTime{Time: time.Unix(0, 0)}
		}
	}
	return questions
}

// PrintVerdicts adds a row for each source.
func PrintVerdicts(page *terminal.Page, verdicts []v1alpha1.SourceVerdict) {
	for _, verdict := range verdicts {
		said := string(verdict.Verdict)
		if verdict.Evidence != "" {
			said += fmt.Sprintf(" (%s)", verdict.Evidence)
		}
		if verdict.Message != "" {
			said += ": " + verdict.Message
		}
		if verdict.Witness != "" {
			said += "; it does find " + verdict.Witness
		}
		page.Row(terminal.Plain, verdict.Source, "%s", said)
	}
}
