package engine

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// read adds to the snapshot the fact that the state machine needs.
func (p *pass) read(ctx context.Context, decision lifecycle.Decision) error {
	need := decision.Need
	began := p.now()
	var err error
	switch need {
	case lifecycle.NeedLease:
		err = p.readLease(ctx)
	case lifecycle.NeedAccess:
		p.Access = &lifecycle.Access{}
		*p.Access, err = p.Cluster.MissingRights(ctx)
	case lifecycle.NeedWorkload:
		err = p.readWorkload(ctx)
	case lifecycle.NeedSurvey:
		p.surveyLeftovers(ctx)
	case lifecycle.NeedReplica:
		p.readReplica(ctx, decision.Replica)
	case lifecycle.NeedTrialEviction:
		p.Refusals = &lifecycle.Evictions{}
		p.Refusals.Refused, err = p.Cluster.TryEvictions(ctx, p.Node, p.Workload.Evictable)
		// A trial may be slow, and the drain must not start on a Lease that was read before the trial.
		p.Lease = nil
	case lifecycle.NeedEvents:
		p.Events = new(p.Cluster.EventsAbout(ctx, p.key))
	case lifecycle.NeedRecord:
		err = p.readRecord(ctx)
	case lifecycle.NeedEtcd:
		p.Etcd = new(p.Config.Etcd.EtcdMember(ctx, p.Policy, p.Node, p.Cluster.Nodes()))
	}
	p.leaseIsLast = need == lifecycle.NeedLease
	return p.afterRead(began, err)
}

func (p *pass) readWorkload(ctx context.Context) (err error) {
	p.Workload, err = p.Cluster.Workload(ctx, p.lastKnownNode())
	if err != nil && p.Node == nil {
		// A deletion must be recorded, and its Lease kept, even if what it leaves cannot be seen.
		p.Workload = &lifecycle.Workload{}
		return nil
	}
	return err
}

func (p *pass) readNode(ctx context.Context) error {
	began := p.now()
	node, err := p.Cluster.ReadNode(ctx, p.key.Name)
	if err != nil {
		return p.afterRead(began, err)
	}
	wasThere := p.Node != nil
	p.setNode(node)
	if wasThere && p.Node == nil {
		// The watch is behind, so it has yet to show whether the Node was cordoned, or came back, before it went.
		p.Departed = p.Departed.Unseen()
	}
	return nil
}

// readLease reads the Node first and the Lease last. A precondition guards a write against a change to the Node, but none can guard the Lease.
func (p *pass) readLease(ctx context.Context) error {
	p.Lease = &nodes.Lease{}
	if err := p.readNode(ctx); err != nil {
		return err
	}
	if p.Node == nil {
		return nil
	}
	leases, err := p.Cluster.ReadLeases(ctx, []string{p.key.Name})
	*p.Lease = leases[p.key.Name]
	return err
}

// lacksManifest says whether the record is about a deleted Node, and the cache may have left the manifest out to save memory.
func (p *pass) lacksManifest() bool {
	if p.Record == nil || p.recordWasRead || p.Record.Status.Manifest != nil {
		return false
	}
	return p.Node == nil || p.Record.Status.DeletedAt != nil
}

// rewritesRecord says whether the decision changes the status. Most passes over a deleted Node do not.
func (p *pass) rewritesRecord(decision lifecycle.Decision) bool {
	return decision.Status != nil && !sameStatus(&p.Record.Status, decision.Status)
}

// readRecord replaces the cached record with the whole one.
func (p *pass) readRecord(ctx context.Context) error {
	record, err := p.Cluster.ReadRecord(ctx, p.key)
	if err != nil {
		return err
	}
	p.Record = record
	p.recordWasRead = true
	p.leaseIsLast = false
	if p.Departed == nil {
		p.Departed = nodes.Recorded(record)
	}
	return nil
}
