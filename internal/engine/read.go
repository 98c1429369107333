package engine

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// read adds to the snapshot the fact that the state machine needs.
func (p *pass) read(ctx context.Context, need lifecycle.Need) (err error) {
	began := p.now()
	switch need {
	case lifecycle.NeedLease:
		err = p.readLease(ctx)
	case lifecycle.NeedAccess:
		p.Access = &lifecycle.Access{}
		p.Access.Missing, err = p.Cluster.MissingRights(ctx)
	case lifecycle.NeedWorkload:
		p.Workload, err = p.Cluster.Workload(ctx, p.Node)
	case lifecycle.NeedTrialEviction:
		p.Refusals = &lifecycle.Evictions{}
		p.Refusals.Refused, err = p.Cluster.TryEvictions(ctx, p.Node, p.Workload.Evictable)
		// A trial may be slow, and the drain must not start on a Lease that was read before it.
		p.Lease = nil
	case lifecycle.NeedDeleter:
		p.Deleter = new(p.Cluster.Deleter(ctx, p.key.Name))
	case lifecycle.NeedEtcd:
		p.Etcd = new(p.Config.Etcd.EtcdMember(ctx, p.Policy, p.Node, p.Cluster.Nodes()))
	}
	p.leaseIsLast = need == lifecycle.NeedLease
	return p.didRead(began, err)
}

func (p *pass) readNode(ctx context.Context) error {
	began := p.now()
	node, err := p.Cluster.ReadNode(ctx, p.key.Name)
	if err == nil {
		p.setNode(node)
	}
	return p.didRead(began, err)
}

// readLease reads the Node first: a precondition guards a write against a change to that, and none can guard the Lease.
func (p *pass) readLease(ctx context.Context) error {
	p.Lease = &nodes.Lease{}
	if err := p.readNode(ctx); err != nil || p.Node == nil {
		return err
	}
	leases, err := p.Cluster.ReadLeases(ctx, []string{p.key.Name})
	*p.Lease = leases[p.key.Name]
	return err
}
