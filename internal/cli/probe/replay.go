package probe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// Replay returns the sources on another clock. What they said stays true, and a Lease that was being renewed goes on being so.
func (s *Sources) Replay(now func() time.Time) *registry.Builder {
	leases := func(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
		return s.leases.at(ctx, now(), names)
	}
	return &registry.Builder{Secret: s.Secret, Leases: leases, Memory: s.Memory.Clone(), Now: now, Wrap: s.askOnce}
}

// askOnce keeps the first source of each name. One that goes by heartbeats calls nobody, and needs the clock of its own Builder.
func (s *Sources) askOnce(name string, source existence.Source) existence.Source {
	if source.Behavior().ByHeartbeat {
		return source
	}
	if s.said[name] == nil {
		s.said[name] = &recorded{Source: source, findings: map[lookup]existence.Finding{}, takeovers: map[lookup]existence.Takeover{}}
	}
	return s.said[name]
}

// recorded is a source that is asked about each Node once.
type recorded struct {
	existence.Source
	mu        sync.Mutex
	findings  map[lookup]existence.Finding
	takeovers map[lookup]existence.Takeover
}

type lookup struct {
	uid types.UID
	by  infra.Keys
	// known is the id of the remembered machine that is looked for.
	known    string
	identify bool
}

func (r *recorded) Look(ctx context.Context, query existence.Query) []existence.Finding {
	return once(ctx, &r.mu, r.findings, query, r.Source.Look)
}

func (r *recorded) Takeovers(ctx context.Context, query existence.Query) []existence.Takeover {
	finder, can := r.Source.(existence.TakeoverFinder)
	if !can {
		return make([]existence.Takeover, len(query.Subjects))
	}
	return once(ctx, &r.mu, r.takeovers, query, finder.Takeovers)
}

// once answers for each subject, and asks in one batch about those that are not yet known.
func once[A any](ctx context.Context, mu *sync.Mutex, said map[lookup]A, query existence.Query, ask func(context.Context, existence.Query) []A) []A {
	mu.Lock()
	defer mu.Unlock()
	key := func(s existence.Subject) lookup {
		if s.Node.IsReady() && query.Identify {
			// The forecast goes on to remember the machine that was found, which changes nothing of what is said.
			return lookup{uid: s.Node.UID, by: s.By, identify: true}
		}
		return lookup{uid: s.Node.UID, by: s.By, known: cmp.Or(s.Known, &existence.Identity{}).Machine}
	}
	unknown := query
	if unknown.Subjects = slices.DeleteFunc(slices.Clone(query.Subjects), func(s existence.Subject) bool { _, ok := said[key(s)]; return ok }); len(unknown.Subjects) > 0 {
		for i, answer := range ask(ctx, unknown) {
			said[key(unknown.Subjects[i])] = answer
		}
	}
	answers := make([]A, len(query.Subjects))
	for i, subject := range query.Subjects {
		answers[i] = said[key(subject)]
	}
	return answers
}
