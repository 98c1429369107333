// Package survey runs the operator's sources once, from a command.
package survey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cluster"
	"nodecleanup.dev/node-cleanup/internal/credentials"
	"nodecleanup.dev/node-cleanup/internal/drain"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/memorystore"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// leasePoll is the pause between two looks at a Lease that has yet to tell.
	leasePoll = time.Second
	// longestWait outlasts a Lease of the usual length twice over.
	longestWait = 90 * time.Second
)

// Sources holds the sources of some policies, and the cluster that they are asked about.
type Sources struct {
	Nodes    []*nodes.Node
	Policies policy.Set
	Gatherer *gather.Gatherer
	// Caveats say what the user's rights kept from being taken into account.
	Caveats []string

	finder   *credentials.Finder
	progress func(format string, args ...any)
}

// Pool is one policy with its sources.
type Pool struct {
	*policy.Policy
	Bindings []credentials.Binding
	panels   sources.Panels
}

// New loads the verdicts that the operator knows to be refuted. It calls no source.
func New(ctx context.Context, c *cluster.Cluster, finder *credentials.Finder, all []*nodes.Node, policies policy.Set) (*Sources, error) {
	s := &Sources{Nodes: all, Policies: policies, finder: finder, progress: c.Progress}
	store := &memorystore.Store{Clientset: c.Clientset, Namespace: finder.Namespace, Memory: &existence.Memory{}}
	if err := store.Load(ctx); apierrors.IsForbidden(err) {
		s.Caveats = append(s.Caveats, fmt.Sprintf("You may not read the ConfigMap %s/%s, so any verdict that the operator has seen refuted counts here.", finder.Namespace, memorystore.Name))
	} else if err != nil {
		return nil, err
	}
	// A clock that stands still has the volumes listed once.
	started := time.Now()
	s.Gatherer = &gather.Gatherer{
		Clientset: c.Clientset, Cluster: func() []*nodes.Node { return all }, Summarise: cluster.Summarise,
		Volumes: &drain.Volumes{Clientset: c.Clientset, Now: func() time.Time { return started }},
		Sources: &sources.Builder{Secret: finder.Secret, Leases: fleet.Leases(c.Clientset), Memory: store.Memory, Now: time.Now},
	}
	return s, nil
}

// Open finds a policy's credentials, and builds its sources.
func (s *Sources) Open(ctx context.Context, p *policy.Policy) *Pool {
	pool := &Pool{Policy: p}
	for _, entry := range p.Spec.Sources {
		pool.Bindings = append(pool.Bindings, s.finder.Bind(ctx, entry))
	}
	pool.panels = s.Gatherer.Sources.Panels(ctx, pool.entries(), nil)
	return pool
}

func (p *Pool) entries() []v1alpha1.Source {
	entries := make([]v1alpha1.Source, len(p.Bindings))
	for i, binding := range p.Bindings {
		entries[i] = *binding.Entry.DeepCopy()
	}
	return entries
}

// Survey has the sources look up their Ready Nodes, and waits until the Lease of each that they miss has told whether it lives.
func (s *Sources) Survey(ctx context.Context, pools ...*Pool) error {
	s.progress("Asking the sources about the Ready Nodes")
	var surveys sync.WaitGroup
	for _, pool := range pools {
		roster := s.Policies.Roster(pool.Policy, s.Nodes)
		for _, panel := range pool.panels {
			surveys.Go(func() {
				panel.Survey(ctx, roster)
				// With a long interval Tend only follows the Leases, and makes no second survey.
				following := roster
				following.Interval = time.Hour
				s.Await(ctx, func() []string { return panel.Trust().Pending }, func() { panel.Tend(ctx, following) })
			})
		}
	}
	surveys.Wait()
	return ctx.Err()
}

// Await polls for a bounded time, until no Node is pending whose Lease has yet to tell.
func (s *Sources) Await(ctx context.Context, pending func() []string, poll func()) {
	for deadline := time.Now().Add(longestWait); len(pending()) > 0 && time.Now().Before(deadline); poll() {
		s.progress("Waiting to see whether the Lease of %s is renewed", text.List(pending(), 1))
		select {
		case <-time.After(leasePoll):
		case <-ctx.Done():
			return
		}
	}
}

// Health describes a policy, apart from the operator's rights.
func (s *Sources) Health(ctx context.Context, pool *Pool) policy.Health {
	health := pool.panels.Health(s.Policies, pool.Policy, s.Nodes)
	if pool.Spec.EtcdMemberRemoval != nil {
		if _, err := s.Gatherer.Etcd(ctx, pool.Policy); err != nil && !apierrors.IsForbidden(err) {
			health.Misconfigured = append(health.Misconfigured, "etcdMemberRemoval: "+err.Error())
		}
	}
	return health
}

// Outcome words what one kind of source found.
func Outcome(survey policy.Survey) string {
	switch {
	case survey.NeedsNoSurvey:
		return "goes by the Nodes' heartbeats"
	case survey.Asked == 0:
		return "looked up no Ready Node"
	}
	return fmt.Sprintf("finds %d of %d Ready Nodes", survey.Found, survey.Asked)
}

// Origins lists where the credentials of one kind of source are from.
func (p *Pool) Origins(kind string) []string {
	var origins []string
	for _, binding := range p.Bindings {
		if binding.Kind == kind && binding.Origin != "" && !slices.Contains(origins, binding.Origin) {
			origins = append(origins, binding.Origin)
		}
	}
	return origins
}
