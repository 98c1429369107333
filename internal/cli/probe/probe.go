// Package probe asks the operator's sources once, from a command, and can replay what they said on another clock.
package probe

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/hostprobe"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// leasePoll is the pause between two looks at a Lease that has yet to tell.
	leasePoll = time.Second
	// maxWait outlasts a Lease of the usual length twice over.
	maxWait = 90 * time.Second
)

// Sources holds the sources of some policies, and the cluster that they are asked about.
type Sources struct {
	*registry.Builder
	// Policies name the credentials that were found here. Pools are in their order.
	Policies policy.Set
	Pools    []*Pool
	// Caveats say what the user's rights kept from being taken into account.
	Caveats []string

	client        *kube.Client
	nodes         []*nodes.Node
	leases        *leaseLog
	hosts         *hostLog
	memoryProblem string
	said          map[string]existence.Source
	// denied holds the kinds of source that have refused a credential.
	denied sync.Map
}

// Pool is one policy with its sources.
type Pool struct {
	*policy.Policy
	Bindings []credentials.Binding
	groups   existence.Groups
}

// New finds the policies' credentials, and loads the operator's memory. It calls no source.
func New(ctx context.Context, c *kube.Client, finder *credentials.Finder, cluster kube.Elsewhere, policies policy.Set) (*Sources, error) {
	s := &Sources{client: c, nodes: cluster.Nodes, leases: newLeaseLog(c), said: map[string]existence.Source{}}
	s.hosts = newHostLog(hostprobe.New(nil), cluster.Nodes)
	s.Builder = &registry.Builder{Secret: finder.Secret, Leases: s.leases.readAgain, Memory: &existence.Memory{}, Now: time.Now, Wrap: s.askOnce}
	s.Probe = s.hosts.probe
	s.Observe = func(kind string, outcome connect.Outcome, _ time.Duration) {
		if outcome == connect.OutcomeDenied {
			s.denied.Store(kind, true)
		}
	}
	store := &kube.MemoryStore{Clientset: c.Clientset, Namespace: finder.Namespace, Memory: s.Memory}
	if err := store.Load(ctx, cluster); apierrors.IsForbidden(err) {
		const format = "You may not read the ConfigMap %s/%s, so the machines that the operator remembers, " +
			"and the verdicts that it has seen refuted, are left out."
		s.Caveats = append(s.Caveats, fmt.Sprintf(format, finder.Namespace, kube.MemoryName))
	} else if err != nil {
		return nil, err
	}
	s.memoryProblem = store.Problem()
	for _, p := range policies {
		pool := &Pool{Policy: new(*p)}
		pool.Spec.Sources = nil
		for _, entry := range p.Spec.Sources {
			binding := finder.Bind(ctx, entry)
			pool.Bindings = append(pool.Bindings, binding)
			pool.Spec.Sources = append(pool.Spec.Sources, binding.Entry)
		}
		pool.groups = s.Groups(ctx, pool.Policy, nil)
		s.Policies = append(s.Policies, pool.Policy)
		s.Pools = append(s.Pools, pool)
	}
	return s, nil
}

// Close ends the sources' sessions.
func (s *Sources) Close() {
	for _, pool := range s.Pools {
		for _, group := range pool.groups {
			group.Close()
		}
	}
}

// Survey has the sources look up their Ready Nodes, and waits until the Lease of each that they miss has told whether it lives.
func (s *Sources) Survey(ctx context.Context, pools ...*Pool) error {
	s.client.Progress("Asking the sources about the Ready Nodes")
	var surveys sync.WaitGroup
	for _, pool := range pools {
		for _, group := range pool.groups {
			step := func() { group.SurveyStep(ctx, s.Policies.Pool(pool.Policy, s.nodes)) }
			surveys.Go(func() {
				step()
				await(ctx, s.client, func() []string { return group.Trust().Pending }, step)
			})
		}
	}
	surveys.Wait()
	return ctx.Err()
}

// Rehearse has a policy's sources, once they are surveyed, make the calls on which a delete depends. It returns what would keep a dead Node.
func (s *Sources) Rehearse(ctx context.Context, pool *Pool) []existence.Obstacle {
	s.client.Progress("Trying the calls that a delete under %s depends on", pool.Name)
	var obstacles []existence.Obstacle
	for _, group := range pool.groups {
		obstacles = append(obstacles, group.Rehearse(ctx, s.Policies.Pool(pool.Policy, s.nodes))...)
	}
	return obstacles
}

// Ask puts the questions to a policy's sources in one round.
func (s *Sources) Ask(ctx context.Context, pool *Pool, questions []existence.Question) []existence.Answer {
	s.client.Progress("Asking the sources of %s about %s", pool.Name, text.Count(len(questions), "NotReady Node"))
	answers := make([]existence.Answer, len(questions))
	for _, group := range pool.groups {
		for q, answer := range group.Round(ctx, s.Policies.Pool(pool.Policy, s.nodes), questions) {
			answers[q].Merge(answer)
		}
	}
	for q, answer := range answers {
		if !pool.Rules().SkipsProbe && awaitsTimeout(answer) {
			s.hosts.expect(questions[q].Node)
		}
	}
	return answers
}

// DialledHosts says whether any Node's host has been probed.
func (s *Sources) DialledHosts() bool { return s.hosts.hasDialled() }

// await polls for a bounded time, until no Node is pending whose Lease has yet to tell.
func await(ctx context.Context, c *kube.Client, pending func() []string, poll func()) {
	deadline := time.Now().Add(maxWait)
	for len(pending()) > 0 && time.Now().Before(deadline) {
		c.Progress("Waiting to see whether the Lease of %s is renewed", text.List(pending(), 1))
		select {
		case <-time.After(leasePoll):
			poll()
		case <-ctx.Done():
			return
		}
	}
}

// Health describes a policy, apart from the operator's rights.
func (s *Sources) Health(ctx context.Context, pool *Pool) policy.Health {
	health := s.Policies.Health(pool.Policy, s.nodes, pool.groups, s.Memory, s.NoSourceFix)
	health.MemoryProblem = s.memoryProblem
	if err := s.EtcdProblem(ctx, pool.Policy); err != nil && !apierrors.IsForbidden(err) {
		health.Misconfigured = append(health.Misconfigured, err.Error())
	}
	return health
}

// Denied says whether a provider of that kind has answered 401 or 403.
func (s *Sources) Denied(kind string) bool {
	_, denied := s.denied.Load(kind)
	return denied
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
