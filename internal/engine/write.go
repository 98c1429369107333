package engine

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// carryOut writes a decision in an order that is safe to cut short anywhere: what frees a Node comes first,
// and what burdens the Node only after the record says so. done is false if there is more to decide.
func (p *pass) carryOut(ctx context.Context, decision lifecycle.Decision) (done bool, err error) {
	if err := p.freeThenRecord(ctx, decision); err != nil {
		return false, err
	}

	if p.mustRereadLease(decision) {
		p.Lease = nil
		return false, nil
	}
	if err := p.setMarks(ctx, decision); err != nil {
		return false, err
	}

	// A write of the marks makes the Lease no longer the last thing read.
	if p.mustRereadLease(decision) {
		p.Lease = nil
		return false, nil
	}
	if err := p.act(ctx, decision); err != nil {
		return false, err
	}
	// A delete ends the pass too. The watch reports the delete, and the record follows in a pass behind the Nodes that have yet to go.
	return decision.Action == lifecycle.ActionNone || decision.Action == lifecycle.ActionDelete, nil
}

// freeThenRecord writes the record last. After a crash in between, the record still explains every mark on the Node.
func (p *pass) freeThenRecord(ctx context.Context, decision lifecycle.Decision) error {
	if err := p.undoMarks(ctx, decision); err != nil {
		return err
	}
	if err := p.saveRefuted(ctx, decision); err != nil {
		return err
	}
	if err := p.handBackLease(ctx, decision); err != nil {
		return err
	}
	return p.writeRecord(ctx, decision)
}

// mustRereadLease says whether a step that cannot be undone is next, and the kubelet may have come back during a request since the Lease was read.
func (p *pass) mustRereadLease(decision lifecycle.Decision) bool {
	return p.isIrreversible(decision) && !p.leaseIsLast
}

// isIrreversible says whether the decision holds a step that must directly follow a look at the Lease.
func (p *pass) isIrreversible(decision lifecycle.Decision) bool {
	if decision.Action == lifecycle.ActionDelete || decision.Action == lifecycle.ActionRemoveEtcdMember {
		return true
	}
	if p.Node == nil || p.Node.Marks.OutOfService {
		return false
	}
	// The out-of-service taint has Kubernetes detach the Node's volumes by force.
	return p.Node.Marked(decision.Marks).Marks.OutOfService
}

// removesMarks says whether the Node has a mark of ours that the decision does not want.
func (p *pass) removesMarks(decision lifecycle.Decision) bool {
	return p.Node != nil && p.Node.Marks.Within(decision.Marks) != p.Node.Marks
}

// addsMarks says whether the decision gives the Node a mark of ours that the Node does not have yet.
func (p *pass) addsMarks(decision lifecycle.Decision) bool {
	if p.Node == nil {
		return false
	}
	wanted := p.Node.Marked(decision.Marks).Marks
	return wanted.Within(p.Node.Marks) != wanted
}

func (p *pass) undoMarks(ctx context.Context, decision lifecycle.Decision) error {
	if !p.removesMarks(decision) {
		return nil
	}
	hadCordon := p.Node.Marks.Cordon
	kept := p.Node.Marks.Within(decision.Marks)
	err := p.writeMarks(ctx, kept)
	if hadCordon && !p.Node.Marks.Cordon {
		p.event(p.key, corev1.EventTypeNormal, "Uncordoned", "The drain was called off, and its cordon and taints are undone.")
	}
	return err
}

func (p *pass) setMarks(ctx context.Context, decision lifecycle.Decision) error {
	if p.Node == nil || p.Node.Marked(decision.Marks) == p.Node {
		return nil
	}
	leavesCordon := decision.Stalled || lifecycle.GoesOnWithoutCordon(decision.Status)
	if leavesCordon && decision.Marks == p.Node.Marks {
		// Someone has undone our cordon and left its annotation. Only a step of the drain may try to renew the cordon.
		return nil
	}
	if err := p.writeMarks(ctx, decision.Marks); err != nil {
		return err
	}
	return p.clearFailure(ctx)
}

func (p *pass) writeMarks(ctx context.Context, want nodes.Marks) error {
	marked, err := p.Cluster.Mark(ctx, p.Node, want)
	if err == nil {
		p.setNode(marked)
	}
	return p.afterWrite(v1alpha1.WriteMarks, err)
}

// saveRefuted stores the verdicts that the Node has refuted by showing life, so that they never count against the Node again.
func (p *pass) saveRefuted(ctx context.Context, decision lifecycle.Decision) error {
	if len(decision.Refuted) == 0 {
		return nil
	}
	// A Node that is back after its deletion has a new UID.
	uid := cmp.Or(p.Node, p.Namesake).UID
	p.Memory.Add(uid, decision.Refuted...)
	p.Memory.ForgetMachines(uid, p.isDisproved)
	err := p.Cluster.SaveMemory(ctx)
	if err == nil && p.active != nil {
		p.active.requestSurvey()
	}
	return p.afterWrite(v1alpha1.WriteMemory, err)
}

// isDisproved says whether a Node that refutes a verdict thereby shows that its remembered machine is another's.
func (p *pass) isDisproved(machine existence.Identity) bool {
	if p.Node == nil || p.Record == nil || !machine.Checked(p.Node) {
		return true
	}
	return slices.ContainsFunc(p.Record.Status.Sources, func(verdict v1alpha1.SourceVerdict) bool {
		wasCalledGone := verdict.GoneKey != "" && verdict.Machine == machine.Machine
		// A miss on the same boot shows a blind source instead. To forget that machine would let a namesake in another project take its place.
		return wasCalledGone && existence.OutcomeOf(verdict) != existence.Absent
	})
}
