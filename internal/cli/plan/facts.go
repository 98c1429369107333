package plan

import (
	"context"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// maxParallelReads is how many Nodes' workloads are read at a time.
const maxParallelReads = 8

// facts reads what a forecast needs from the real cluster, once however many forecasts are made.
// What the user may not see is taken to be no obstacle, and the report says so.
type facts struct {
	*planner
	workloads map[types.UID]*lifecycle.Workload
	refusals  map[types.UID][]string
	members   map[types.UID]lifecycle.EtcdMember
}

func (p *planner) newFacts() *facts {
	return &facts{
		planner:   p,
		workloads: map[types.UID]*lifecycle.Workload{},
		refusals:  map[types.UID][]string{},
		members:   map[types.UID]lifecycle.EtcdMember{},
	}
}

// readAhead reads those Nodes' workloads side by side. The reads stop at the first error, which Workload then meets and reports.
func (f *facts) readAhead(ctx context.Context, gone []*nodes.Node) {
	f.Progress("Looking at what is left on the Nodes")
	workloads := make([]*lifecycle.Workload, len(gone))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelReads)
	for i, node := range gone {
		group.Go(func() error {
			workload, err := f.Client.Workload(ctx, node)
			if err != nil {
				return err
			}
			workloads[i] = workload
			return nil
		})
	}
	_ = group.Wait()
	for i, node := range gone {
		f.workloads[node.UID] = workloads[i]
	}
}

func (f *facts) MissingRights(context.Context) (lifecycle.Access, error) { return f.missing, nil }

func (f *facts) Workload(ctx context.Context, node *nodes.Node) (*lifecycle.Workload, error) {
	if workload := f.workloads[node.UID]; workload != nil {
		return workload, nil
	}
	f.Progress("Looking at what is left on %s", node.Name)
	workload, err := f.Client.Workload(ctx, node)
	if apierrors.IsForbidden(err) {
		f.caveat("You may not list all pods, PersistentVolumes and VolumeAttachments, so the holds and waits that come from them are left out.")
	} else if err != nil {
		return nil, err
	}
	if workload == nil {
		workload = &lifecycle.Workload{}
	}
	f.workloads[node.UID] = workload
	return workload, nil
}

func (f *facts) TryEvictions(ctx context.Context, node *nodes.Node, pods []metav1.ObjectMeta) ([]string, error) {
	if refused, known := f.refusals[node.UID]; known {
		return refused, nil
	}
	allowed, err := f.MayI(ctx, kube.Right{Verb: "create", Resource: "pods", Subresource: "eviction"})
	if !allowed {
		f.caveat("You may not evict pods, even as a dry run, so PodDisruptionBudgets are left out.")
		f.refusals[node.UID] = nil
		return nil, err
	}
	refused, err := f.Client.TryEvictions(ctx, node, pods)
	f.refusals[node.UID] = refused
	return refused, err
}

func (f *facts) EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, _ []*nodes.Node) lifecycle.EtcdMember {
	if _, known := f.members[node.UID]; !known {
		f.members[node.UID] = f.sources.EtcdMember(ctx, p, node, f.nodes)
	}
	return f.members[node.UID]
}
