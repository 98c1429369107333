package intervene

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// RetirementProposal is a retirement that has yet to be made. Its Report is that of a dry run.
type RetirementProposal struct {
	*Report
	// cases holds, by name, what is known of each Node that could be read.
	cases map[string]*retirementCase
}

// ProposeRetirement works out what it would mean to retire those Nodes.
func ProposeRetirement(ctx context.Context, c *kube.Client, names []string) (*RetirementProposal, error) {
	p := &RetirementProposal{Report: &Report{DryRun: true}, cases: map[string]*retirementCase{}}
	newCase, err := p.readCluster(ctx, c)
	if err != nil {
		return nil, err
	}

	names = slices.Compact(slices.Sorted(slices.Values(names)))
	failures := map[string]error{}
	for _, name := range names {
		c.Progress("Reading %s", name)
		failures[name] = p.readCase(ctx, c, name, newCase)
	}
	if err := p.watchLeases(ctx, c); err != nil {
		return nil, err
	}

	for _, name := range names {
		if err := failures[name]; err != nil {
			p.Changes = append(p.Changes, failure(name, err))
			continue
		}
		p.Changes = append(p.Changes, p.cases[name].judge())
	}
	return p, nil
}

// readCluster reads what all of the Nodes share, and returns a function that starts one Node's case from that.
func (p *RetirementProposal) readCluster(ctx context.Context, c *kube.Client) (func(*nodes.Node) *retirementCase, error) {
	objects, err := c.ListPolicies(ctx)
	if err != nil {
		return nil, err
	}
	operator, err := c.Operator(ctx)
	if err != nil {
		return nil, err
	}
	if warning := operator.Warning(); warning != "" {
		p.note(warning)
	}
	access, err := operatorAccess(ctx, c, operator)
	if err != nil {
		return nil, err
	}
	cluster, err := c.ListNodes(ctx)
	if err != nil {
		return nil, err
	}

	policies := operator.Resolve(objects)
	deletions := &lifecycle.Deletions{}
	state, _ := new(lifecycle.ClusterState).Next(time.Now(), cluster, policies, deletions)
	successions := existence.Successions(cluster)
	return func(node *nodes.Node) *retirementCase {
		r := &retirementCase{
			Snapshot:     lifecycle.Snapshot{Now: time.Now(), Node: node, Access: access, ClusterState: state, Deletions: deletions},
			hasSuccessor: successions[node.UID] != nil,
		}
		r.Policy, r.Rivals = policies.Governing(node)
		return r
	}, nil
}

// operatorAccess takes the operator to have all of its rights if the user cannot review them.
func operatorAccess(ctx context.Context, c *kube.Client, operator kube.Operator) (*lifecycle.Access, error) {
	if operator.ServiceAccount == "" {
		return &lifecycle.Access{}, nil
	}
	missing, err := c.Missing(ctx, operator, kube.RightsToDelete())
	if apierrors.IsForbidden(err) {
		return &lifecycle.Access{}, nil
	}
	return &lifecycle.Access{Missing: missing}, err
}

func (p *RetirementProposal) readCase(ctx context.Context, c *kube.Client, name string, newCase func(*nodes.Node) *retirementCase) error {
	node, record, err := readNodeAndRecord(ctx, c, name)
	if err != nil {
		return err
	}
	r := newCase(node)
	r.Record = record
	if r.judge().Result == Retired {
		if err := p.readWorkload(ctx, c, r); err != nil {
			return err
		}
	}
	p.cases[name] = r
	return nil
}

// readWorkload reads what is left on the Node, and tries its evictions as a dry run. It notes what the user may not see.
func (p *RetirementProposal) readWorkload(ctx context.Context, c *kube.Client, r *retirementCase) error {
	workload, err := c.Workload(ctx, r.Node)
	if apierrors.IsForbidden(err) {
		p.note("You may not list all pods, PersistentVolumes and VolumeAttachments, so the holds that come from them are not shown. They are lifted too.")
		return nil
	}
	if err != nil {
		return err
	}
	r.Workload = workload
	if len(workload.Evictable) == 0 {
		return nil
	}

	allowed, err := c.MayI(ctx, kube.Right{Verb: "create", Resource: "pods", Subresource: "eviction"})
	if err != nil {
		return err
	}
	if !allowed {
		p.note("You may not evict pods, even as a dry run, so the hold of a PodDisruptionBudget is not shown. It is lifted too.")
		return nil
	}
	refused, err := c.TryEvictions(ctx, r.Node, workload.Evictable)
	r.Refusals = &lifecycle.Evictions{Refused: refused}
	return err
}

// watchLeases watches, in one wait, the Leases of the Nodes that nothing else has ruled out.
func (p *RetirementProposal) watchLeases(ctx context.Context, c *kube.Client) error {
	var suspects []*nodes.Node
	for _, r := range p.cases {
		if r.judge().Result == Retired {
			suspects = append(suspects, r.Node)
		}
	}
	readings, err := probe.WatchLeases(ctx, c, suspects)
	if err != nil {
		return err
	}
	for name, reading := range readings {
		p.cases[name].Lease = &reading.Lease
		p.cases[name].leaseRenews = reading.ShowsLife()
	}
	return nil
}

func (p *RetirementProposal) note(note string) {
	if !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}
