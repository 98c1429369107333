package engine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// act takes the decision's one action.
func (p *pass) act(ctx context.Context, decision lifecycle.Decision) error {
	var err error
	switch decision.Action {
	case lifecycle.ActionNone:
		return nil
	case lifecycle.ActionEvict:
		err = p.afterWrite(v1alpha1.WriteEviction, p.evictBatch(ctx))
	case lifecycle.ActionRemoveEtcdMember:
		p.removeEtcdMember(ctx, decision.Status.Drain.EtcdMember)
	case lifecycle.ActionKeepLease:
		err = p.keepLease(ctx, decision)
	case lifecycle.ActionDelete:
		err = p.afterWrite(v1alpha1.WriteDelete, p.Cluster.Delete(ctx, p.Node))
		p.state.deleteSent = err == nil
	case lifecycle.ActionRestore:
		err = p.afterWrite(v1alpha1.WriteRestore, p.restore(ctx))
	case lifecycle.ActionRetainVolumes:
		return p.afterWrite(v1alpha1.WriteClaims, p.retainVolumes(ctx, decision.Replica))
	case lifecycle.ActionDeleteClaims:
		err = p.afterWrite(v1alpha1.WriteClaims, p.deleteClaims(ctx, decision.Replica))
	case lifecycle.ActionGiveBack:
		err = p.afterWrite(v1alpha1.WriteRestore, p.giveBack(ctx))
	}
	if err != nil {
		return err
	}
	if p.isAboutToDelete(decision) && decision.Action != lifecycle.ActionDelete {
		// It may be the delete that keeps failing.
		return nil
	}
	return p.clearFailure(ctx)
}

// evictBatch has the Node and its Lease read again if pods are left, since the kubelet may be back before the next batch.
func (p *pass) evictBatch(ctx context.Context) error {
	began := p.now()
	batch := lifecycle.NextBatch(p.Snapshot, began)
	ctx, cancel := context.WithTimeout(ctx, batch.Wait)
	defer cancel()
	refused, err := p.Cluster.Evict(ctx, p.Node, batch.Pods)
	unfinished := &lifecycle.UnfinishedError{}
	if err != nil && !errors.As(err, &unfinished) {
		return err
	}
	p.Evicted = p.Evicted.With(began, refused, *unfinished)
	if len(unfinished.Unasked) > 0 {
		p.Lease = nil
	}
	return nil
}

// removeEtcdMember turns a failure into a hold, not a failed write, because the refusal comes from Talos and not from the API server.
func (p *pass) removeEtcdMember(ctx context.Context, id string) {
	// Whatever comes of the call, the next decision needs a new look at the member and at the Lease.
	p.Etcd = nil
	p.Lease = nil
	if err := p.Config.Etcd.RemoveEtcdMember(ctx, p.Policy, p.Node, p.Cluster.Nodes(), id); err != nil {
		p.Etcd = &lifecycle.EtcdMember{ID: id, Blocked: fmt.Sprintf("removing the etcd member %s failed: %v", id, err)}
		return
	}
	p.event(p.key, corev1.EventTypeNormal, "EtcdMemberRemoved", "The etcd member "+id+" was removed.")
}

func (p *pass) restore(ctx context.Context) error {
	restoration := lifecycle.Restoration{Record: p.Record, History: p.Cluster.Records(p.key.Name), Cluster: p.Cluster.Nodes(), Now: p.now()}
	manifest, err := restoration.Node()
	if err == nil {
		p.Namesake, err = p.Cluster.Restore(ctx, manifest)
	}
	if lifecycle.IsRefusal(err) {
		p.RestoreRefusal = err.Error()
		return nil
	}
	return err
}

func (p *pass) giveBack(ctx context.Context) error {
	earlier, err := lifecycle.RecordedNode(p.Record)
	if err != nil {
		return err
	}
	given, err := p.Cluster.GiveBack(ctx, p.Namesake, earlier)
	if err != nil {
		return err
	}
	p.GivenBack = &lifecycle.GivenBack{Items: given}
	return nil
}
