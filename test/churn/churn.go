// Package churn takes the engine and the real Hetzner source through hours of turnover on a virtual clock.
// The policy is the default one, and the double reports Hetzner's real quota.
package churn

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const (
	// The first survey is over, and every machine remembered, by warmUp. The last dead Node has gone by windDown.
	warmUp, windDown = 10 * time.Minute, 20 * time.Minute
	// After a server's end, its Node is marked Unknown and its replacement joins.
	markedAfter, replacedAfter = 50 * time.Second, 100 * time.Second
)

// Case is a pool in which the oldest server is destroyed and replaced at a steady pace.
type Case struct {
	Servers    int
	Every, For time.Duration
	// MaxRecords is --max-records.
	MaxRecords int
	// Unlimited lifts the quota and the policy's limits.
	Unlimited bool
}

// Result is what a Case cost, and what was left at its end.
type Result struct {
	Calls, Destroyed int
	// Slowest is the longest time from a Node's becoming NotReady to its delete.
	Slowest                    time.Duration
	Nodes, Remembered, Records int
}

// CallsPerDeadNode counts all calls after the first survey, those for replacements and later surveys too.
func (r Result) CallsPerDeadNode() float64 { return float64(r.Calls) / float64(r.Destroyed) }

type pool struct {
	*offline.Cluster
	clock  *offline.Clock
	fleet  *doubles.Fleet
	cloud  *hclouddouble.Double
	joined int
	alive  map[string]bool
}

// Run plays the case.
func (c Case) Run(ctx context.Context) (result Result, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := &pool{clock: offline.NewClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), fleet: &doubles.Fleet{}, alive: map[string]bool{}}
	p.Cluster, p.cloud = offline.NewCluster(noPods{}, p.leases, nil, nil), hclouddouble.Start(p.fleet)
	defer p.cloud.Close()
	for range c.Servers {
		p.join(p.clock.Now().AddDate(0, -1, 0))
	}

	var e *engine.Engine
	sources := &registry.Builder{
		Secret: func(context.Context, string) (*corev1.Secret, error) {
			return &corev1.Secret{Data: p.cloud.Secret()}, nil
		},
		Leases: p.leases, Memory: &existence.Memory{}, Now: p.clock.Now, Dial: loopback.Dial,
	}
	scheduler := offline.NewScheduler(ctx, p.clock, func(key nodes.Key) time.Time {
		pass := e.Reconcile(ctx, key)
		err = cmp.Or(err, pass.Err)
		return pass.WakeAt
	})
	e = engine.Start(ctx, engine.Config{Cluster: p.Cluster, Sources: sources, Scheduler: scheduler, Memory: sources.Memory, MaxRecords: c.MaxRecords}, nil)
	p.OnChange = func(old, node *nodes.Node) {
		if e.NodeChanged(old, node); node == nil {
			result.Slowest = max(result.Slowest, p.clock.Now().Sub(old.Since))
		}
	}
	source := v1alpha1.Source{HCloud: &v1alpha1.HCloudSource{Credential: v1alpha1.Credential{SecretRef: &v1alpha1.SecretRef{Name: "hcloud"}}}}
	spec := v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic, Sources: []v1alpha1.Source{source}}
	if c.Unlimited {
		p.cloud.SetRateLimit(10_000_000)
		spec.Limits = v1alpha1.Limits{DeletionsPerHour: new(int32(2 * time.Hour / c.Every)), MassFailurePercent: new(int32(100))}
	}
	e.SetPolicies(ctx, policy.NewSet(policy.Resolve(&v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: spec}, false)))
	pass := func(span time.Duration) {
		p.clock.RunUntil(p.clock.Now().Add(span), func() bool { return cmp.Or(err, ctx.Err()) != nil })
	}

	pass(warmUp)
	callsAtStart := p.fleet.Calls()
	for ; result.Destroyed < int(c.For/c.Every); result.Destroyed++ {
		p.destroy(result.Destroyed + 1)
		pass(c.Every)
	}
	pass(windDown)
	result.Calls, result.Nodes = p.fleet.Calls()-callsAtStart, len(p.Nodes())
	result.Remembered, result.Records = len(sources.Memory.AllIdentities()), len(p.Records(""))
	return result, cmp.Or(err, ctx.Err())
}

func (p *pool) put(machine doubles.Machine, ready corev1.ConditionStatus, since time.Time) {
	node := kubeletsim.NewNode(machine.Name, p.cloud.ProviderID(machine), machine)
	node.UID, node.CreationTimestamp = types.UID(machine.Name), metav1.NewTime(machine.Created)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(since)}}
	p.Put(nodes.From(node))
}

func (p *pool) join(at time.Time) {
	p.joined++
	machine := doubles.NewMachine(p.joined)
	machine.Created = at
	p.fleet.Put(machine)
	p.alive[machine.Name] = true
	p.put(machine, corev1.ConditionTrue, at)
}

func (p *pool) destroy(number int) {
	machine, _ := p.fleet.Get(number)
	p.fleet.Remove(number)
	delete(p.alive, machine.Name)
	p.clock.After(markedAfter, func() { p.put(machine, corev1.ConditionUnknown, p.clock.Now()) })
	p.clock.After(replacedAfter, func() { p.join(p.clock.Now()) })
}

// leases has a kubelet renew for as long as its server exists.
func (p *pool) leases(_ context.Context, names []string) (map[string]nodes.Lease, error) {
	leases := map[string]nodes.Lease{}
	for _, name := range names {
		if p.alive[name] {
			leases[name] = nodes.Lease{RenewTime: p.clock.Now()}
		}
	}
	return leases, nil
}

type noPods struct{}

func (noPods) MissingRights(context.Context) (lifecycle.Access, error) {
	return lifecycle.Access{}, nil
}

func (noPods) Workload(context.Context, *nodes.Node) (*lifecycle.Workload, error) {
	return &lifecycle.Workload{}, nil
}

func (noPods) TryEvictions(context.Context, *nodes.Node, []metav1.ObjectMeta) ([]string, error) {
	return nil, nil
}
