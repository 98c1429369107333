package sourceset

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// callTimeout bounds all of one source's calls for a round or a survey.
	callTimeout = 3 * time.Minute
	// listTTLWindows is the age, in grace windows, at which a list saves too few calls to be worth its memory.
	listTTLWindows = 2
)

// Source is one of a policy's sources. Every call to it goes through here, where the call is
// bounded in time, a panic becomes an Unknown, and credentials are taken out of what the source says.
type Source struct {
	Name   string
	Source existence.Source
	Scrub  func(string) string
	// Digest changes with the source's settings.
	Digest string
	// HasSecret is false if the source uses the pod's own identity.
	HasSecret bool
	// FailureNote, if set, goes with the failure of a survey. It names what may be wrong with the Secret.
	FailureNote string
	// Index is the source's place in its Set. New sets it.
	Index int
}

// Identified is what a source found for a Ready Node.
type Identified struct {
	existence.Finding
	existence.Candidate
}

// Claim says whether the Node is this source's, and how it is looked up.
func (s *Source) Claim(node *nodes.Node) (claim existence.Claim, mine bool) {
	defer existence.OnPanic(func(err error) {
		claim = existence.Claim{Problem: s.scrub(err.Error())}
		mine = true
	})
	return s.Source.Claim(node)
}

// Observe returns a Finding for each subject, under the pool's rules.
func (s *Source) Observe(ctx context.Context, pool existence.Pool, request existence.Request) (findings []existence.Finding) {
	if len(request.Subjects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		findings = slices.Repeat([]existence.Finding{existence.Undecided(s.scrub(err.Error()))}, len(request.Subjects))
	})

	observations := s.Source.Observe(ctx, inPool(pool, request))
	findings = make([]existence.Finding, len(request.Subjects))
	for i := range findings {
		findings[i] = s.judge(pool, observations[i])
	}
	return findings
}

// Identify is Observe for Ready Nodes, and also says which machine to remember for each.
func (s *Source) Identify(ctx context.Context, pool existence.Pool, request existence.IdentifyRequest) (identified []Identified) {
	if len(request.Subjects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		identified = slices.Repeat([]Identified{{Finding: existence.Undecided(s.scrub(err.Error()))}}, len(request.Subjects))
	})

	request.Request = inPool(pool, request.Request)
	identifications := existence.Identify(ctx, s.Source, request)
	identified = make([]Identified, len(request.Subjects))
	for i := range identified {
		identified[i] = Identified{s.judge(pool, identifications[i].Observation), identifications[i].Candidate}
		identified[i].Objection = s.scrub(identified[i].Objection)
	}
	return identified
}

// Takeovers says, for each subject, whether another machine has taken the Node over.
func (s *Source) Takeovers(ctx context.Context, request existence.Request) (takeovers []existence.Takeover) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		takeovers = slices.Repeat([]existence.Takeover{{Err: errors.New(s.scrub(err.Error()))}}, len(request.Subjects))
	})

	takeovers = existence.FindTakeovers(ctx, s.Source, request)
	for i := range takeovers {
		if err := takeovers[i].Err; err != nil {
			takeovers[i].Err = errors.New(s.scrub(err.Error()))
		}
	}
	return takeovers
}

// Rehearse says for each subject why the source could not tell if its machine were destroyed. An entry is empty if it could.
func (s *Source) Rehearse(ctx context.Context, pool existence.Pool, request existence.Request) (obstacles []string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		obstacles = slices.Repeat([]string{s.scrub(err.Error())}, len(request.Subjects))
	})

	obstacles = make([]string, len(request.Subjects))
	for i, err := range existence.Rehearse(ctx, s.Source, inPool(pool, request)) {
		if err != nil {
			obstacles[i] = s.scrub(err.Error())
		}
	}
	return obstacles
}

func inPool(pool existence.Pool, request existence.Request) existence.Request {
	request.Cluster = pool.Cluster
	request.ForgetBefore = request.At.Add(-listTTLWindows * pool.GraceWindow)
	return request
}

func (s *Source) judge(pool existence.Pool, observation existence.Observation) existence.Finding {
	observation.Detail = s.scrub(observation.Detail)
	if observation.RuledOut != nil {
		ruledOut := *observation.RuledOut
		ruledOut.Detail = s.scrub(ruledOut.Detail)
		observation.RuledOut = &ruledOut
	}
	return pool.Rules.Judge(observation)
}

func (s *Source) scrub(message string) string {
	if s.Scrub == nil || message == "" {
		return message
	}
	return s.Scrub(message)
}
