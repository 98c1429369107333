package policy

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file tells from the settings alone what a policy's sources can say of a Node, before any has been asked.

// HasInventory says whether one of the sources lists machines, and so can prove that one is gone.
func (p *Policy) HasInventory() bool {
	return slices.ContainsFunc(p.Spec.Sources, func(source v1alpha1.Source) bool {
		return source.Lease == nil && source.Talos == nil && source.Redfish == nil
	})
}

// HasTimeOut says whether the lease or the talos source will decide for the Node.
func (p *Policy) HasTimeOut(node *nodes.Node) bool { return !p.TimeOutEnds(node).IsZero() }

// TimeOutEnds is the soonest that the lease or the talos source presumes a silent Node's machine gone. It is zero if neither has a say.
func (p *Policy) TimeOutEnds(node *nodes.Node) time.Time {
	for _, source := range p.Spec.Sources {
		if source.Talos != nil && node.Talos {
			// The absence is timed from the first check that sees it.
			return node.Since.Add(p.NotReadyFor + source.Talos.AbsentFor.Value())
		}
	}
	for _, source := range p.Spec.Sources {
		if source.Lease != nil && !p.HasInventory() {
			return node.Since.Add(source.Lease.SilentFor.Value())
		}
	}
	return time.Time{}
}
