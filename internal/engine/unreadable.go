package engine

import (
	"context"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// recordIsSetAside says whether the record cannot be read, and so keeps its Node.
// A Ready Node needs no record, so its unreadable record is removed like any other.
func (p *pass) recordIsSetAside() bool {
	if p.Record == nil || p.Record.Status.Reason != v1alpha1.ReasonUnreadable {
		return false
	}
	return p.Node == nil || !p.Node.IsReady()
}

// setAside calls off a drain or a failover, as a pause does, and leaves the record unchanged for a person to look at.
func (p *pass) setAside(ctx context.Context) (lifecycle.Decision, error) {
	decision := lifecycle.Decision{Status: &p.Record.Status}
	p.limits.freePlace(p.key.UID)
	return decision, p.undoMarks(ctx, decision)
}
