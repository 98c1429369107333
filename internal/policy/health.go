package policy

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Health is all that bears on whether a policy can do its work.
type Health struct {
	Policy *Policy
	Reach  Reach
	// Misconfigured says which Secrets are missing or unreadable.
	Misconfigured []string
	Surveys       []Survey
	Waiting       Waiting
	// MassFailure tells of the policy's Nodes that have failed together, and Unanswered of those for which a source has failed.
	MassFailure, Unanswered string
	// PausedSince is zero unless the policy is paused, and it is known since when.
	PausedSince time.Time
	// NotifyProblem is why the policy's messages do not arrive.
	NotifyProblem string
	// SeesPower is true if one of the policy's sources can tell that a machine is off.
	SeesPower bool
	// MissingToDelete are the rights that the operator lacks to delete a Node.
	MissingToDelete []string
	// MissingToKeepLeases are the rights that the operator lacks to keep a deleted Node's Lease.
	MissingToKeepLeases []string
	// LeaseRefusal is why the API server refused the last try to keep a Lease.
	LeaseRefusal string
	// MissingToDeleteClaims are the rights that the operator lacks for deleteLocalClaims.
	MissingToDeleteClaims []string
	// MissingToRestore are the rights that the operator lacks to restore a Node.
	MissingToRestore []string
	// NoSourceFix says how to cover the first of the uncovered Nodes.
	NoSourceFix string
	// MemoryProblem is what is wrong with the operator's stored memory.
	MemoryProblem string
	// WatchFailure is why one of the operator's watches is failing, or nil.
	WatchFailure error
	// UnreadableRecords has a message for each of the policy's records that cannot be read.
	UnreadableRecords []string
	// WriteFailures are the operator's writes for this policy that keep failing, the oldest first.
	WriteFailures []v1alpha1.WriteFailure
}

// Survey is what the last survey by one kind of source showed.
type Survey struct {
	Kind string
	existence.Trust
}

// NoSourceFix says how to cover a Node that no source of its pool owns.
type NoSourceFix func(node *nodes.Node, pool existence.Pool) string

// Health describes a policy as far as its sources and the cluster's Nodes tell.
func (s Set) Health(p *Policy, cluster []*nodes.Node, groups existence.Groups, memory *existence.Memory, noSourceFix NoSourceFix) Health {
	reach := s.Reach(p, cluster, groups.Cover, memory.Recall(cluster))
	health := Health{Policy: p, Reach: reach}
	if len(reach.Uncovered) > 0 {
		health.NoSourceFix = noSourceFix(reach.Uncovered[0], s.Pool(p, cluster))
	}
	for _, group := range groups {
		// A misconfigured source may see power once its Secret is fixed, so it is no cause for a warning about Failover.
		if group.SeesPower || len(group.Problems) > 0 {
			health.SeesPower = true
		}
		health.Misconfigured = append(health.Misconfigured, group.Problems...)
		health.Surveys = append(health.Surveys, Survey{Kind: group.Kind, Trust: group.Trust()})
	}
	return health
}
