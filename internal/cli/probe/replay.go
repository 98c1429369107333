package probe

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// Replay returns the sources on another clock. What they said stays true, and a Lease that was being renewed goes on being so.
func (s *Sources) Replay(now func() time.Time) *registry.Builder {
	memory := &existence.Memory{}
	memory.Import(s.Memory.Export(math.MaxInt))
	leases := func(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
		return s.leases.at(ctx, now(), names)
	}
	return &registry.Builder{Secret: s.Secret, Leases: leases, Memory: memory, Now: now, Wrap: s.askOnce}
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
	by  existence.Keys
}

func (r *recorded) Look(ctx context.Context, query existence.Query) []existence.Finding {
	key := func(s existence.Subject) lookup { return lookup{s.Node.UID, s.By} }
	return once(&r.mu, r.findings, query.Subjects, key, func(unknown []existence.Subject) []existence.Finding {
		return r.Source.Look(ctx, existence.Query{Subjects: unknown, Cluster: query.Cluster})
	})
}

func (r *recorded) Takeovers(ctx context.Context, cluster, suspects []*nodes.Node) []existence.Takeover {
	finder, can := r.Source.(existence.TakeoverFinder)
	if !can {
		return make([]existence.Takeover, len(suspects))
	}
	key := func(node *nodes.Node) lookup { return lookup{uid: node.UID} }
	return once(&r.mu, r.takeovers, suspects, key, func(unknown []*nodes.Node) []existence.Takeover { return finder.Takeovers(ctx, cluster, unknown) })
}

// once answers each question, and asks in one batch those that are not yet known.
func once[Q, A any](mu *sync.Mutex, known map[lookup]A, questions []Q, key func(Q) lookup, ask func([]Q) []A) []A {
	mu.Lock()
	defer mu.Unlock()
	if unknown := slices.DeleteFunc(slices.Clone(questions), func(q Q) bool { _, ok := known[key(q)]; return ok }); len(unknown) > 0 {
		for i, answer := range ask(unknown) {
			known[key(unknown[i])] = answer
		}
	}
	answers := make([]A, len(questions))
	for i, q := range questions {
		answers[i] = known[key(q)]
	}
	return answers
}
