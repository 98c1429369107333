package plan

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// readLeases finds out which suspects renew their Lease. A kubelet that still reports
// may have a wrong clock, so its Lease is watched for a term before it counts as silent.
func (p *planner) readLeases(ctx context.Context) error {
	var err error
	open, started := slices.Clone(p.suspects), time.Now()
	names := func() []string {
		var names []string
		for _, s := range open {
			names = append(names, s.Name)
		}
		return names
	}
	poll := func() {
		var leases map[string]nodes.Lease
		leases, err = p.sources.Gatherer.Sources.Leases(ctx, names())
		open = slices.DeleteFunc(open, func(s *suspect) bool {
			lease := leases[s.Name]
			s.renewing = lease.Recent(time.Now()) || s.Lease != nil && lease.ChangedSince(s.Lease.RenewTime)
			s.Lease = &lease
			_, silent := s.Node.LastHeartbeat()
			accused := existence.Decisive(s.reply.Lapsed.Sources).Verdict == v1alpha1.VerdictGone
			return err != nil || s.renewing || silent || !accused || lease.RenewTime.IsZero() || time.Since(started) > lease.Term()
		})
	}
	poll()
	p.sources.Await(ctx, names, poll)
	return err
}

// gatherFact meets one need as the operator would. What the user may not see is taken to be no obstacle, and the report says so.
func (p *planner) gatherFact(ctx context.Context, c *gather.Case, need lifecycle.Need) error {
	p.Progress("Looking at what is left on %s", c.Name)
	if need == lifecycle.NeedTrialEviction && p.mayEvict == nil {
		allowed, err := access.Own(p.Clientset)(ctx, access.Right{Verb: "create", Resource: "pods", Subresource: "eviction"})
		if err != nil {
			return err
		}
		p.mayEvict = &allowed
	}
	if need == lifecycle.NeedTrialEviction && !*p.mayEvict {
		p.caveat("You may not evict pods, even as a dry run, so PodDisruptionBudgets are left out.")
		c.Refusals = &lifecycle.Evictions{}
		return nil
	}
	_, err := p.sources.Gatherer.Decide(ctx, c, func(lifecycle.Snapshot) (once lifecycle.Decision) {
		once.Need, need = need, lifecycle.NeedNothing
		return once
	})
	if !apierrors.IsForbidden(err) {
		return err
	}
	p.caveat("You may not list all pods, PersistentVolumes and VolumeAttachments, so the holds and waits that come from them are left out.")
	if c.Workload == nil {
		c.Workload = &lifecycle.Workload{}
	}
	return nil
}
