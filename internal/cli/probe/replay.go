package probe

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// Replay returns the sources on another clock. What they and the hosts said stays true, and a Lease that was being renewed goes on being so.
func (s *Sources) Replay(now func() time.Time) *registry.Builder {
	leases := func(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
		return s.leases.at(ctx, now(), names)
	}
	return &registry.Builder{Secret: s.Secret, Leases: leases, Memory: s.Memory.Clone(), Now: now, Wrap: s.askOnce, Probe: s.hosts.probe}
}

// askOnce keeps the first source of each name. One that goes by heartbeats calls nobody, and needs the clock of its own Builder.
func (s *Sources) askOnce(name string, source existence.Source) existence.Source {
	if source.Info().ByHeartbeat {
		return source
	}
	if s.said[name] == nil {
		s.said[name] = &recorded{Source: source}
	}
	return s.said[name]
}

// recorded is a source that is asked about each Node once.
type recorded struct {
	existence.Source
	observations    replies[existence.Observation]
	identifications replies[existence.Identification]
	takeovers       replies[existence.Takeover]
	// turn keeps the calls to the source one at a time, although several policies may share it.
	turn sync.Mutex
}

func (r *recorded) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.observations.recall(request.Subjects, withMemory, func(unasked []existence.Subject) []existence.Observation {
		request.Subjects = unasked
		return r.Source.Observe(ctx, request)
	})
}

func (r *recorded) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	r.turn.Lock()
	defer r.turn.Unlock()
	// The forecast goes on to remember the machine that was found, which changes nothing of what is said.
	return r.identifications.recall(request.Subjects, withoutMemory, func(unasked []existence.Subject) []existence.Identification {
		request.Subjects = unasked
		return existence.Identify(ctx, r.Source, request)
	})
}

func (r *recorded) Takeovers(ctx context.Context, request existence.Request) []existence.Takeover {
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.takeovers.recall(request.Subjects, withMemory, func(unasked []existence.Subject) []existence.Takeover {
		request.Subjects = unasked
		return existence.FindTakeovers(ctx, r.Source, request)
	})
}

func (r *recorded) Rehearse(ctx context.Context, request existence.Request) []error {
	r.turn.Lock()
	defer r.turn.Unlock()
	return existence.Rehearse(ctx, r.Source, request)
}

// lookup tells one question from another.
type lookup struct {
	uid types.UID
	by  infra.Keys
	// known is the id of the remembered machine that is looked for.
	known string
}

func withoutMemory(subject existence.Subject) lookup {
	return lookup{uid: subject.Node.UID, by: subject.By}
}

func withMemory(subject existence.Subject) lookup {
	key := withoutMemory(subject)
	if subject.Known != nil {
		key.known = subject.Known.Machine
	}
	return key
}

// replies holds what a source has said to one kind of request.
type replies[Reply any] struct {
	said map[lookup]Reply
}

// recall answers for each subject, and asks in one batch about those that are not yet known.
func (r *replies[Reply]) recall(subjects []existence.Subject, keyOf func(existence.Subject) lookup, ask func([]existence.Subject) []Reply) []Reply {
	if r.said == nil {
		r.said = map[lookup]Reply{}
	}
	var unasked []existence.Subject
	for _, subject := range subjects {
		if _, ok := r.said[keyOf(subject)]; !ok {
			unasked = append(unasked, subject)
		}
	}
	if len(unasked) > 0 {
		for i, reply := range ask(unasked) {
			r.said[keyOf(unasked[i])] = reply
		}
	}
	answers := make([]Reply, len(subjects))
	for i, subject := range subjects {
		answers[i] = r.said[keyOf(subject)]
	}
	return answers
}
