// Package lifecycle is the state machine: a pure function of a snapshot and the time.
//
// Package engine builds a Snapshot and calls Decide. If the Decision has a Need, it adds that fact and
// calls again. Otherwise it carries the Decision out. After an Action it updates the Snapshot and calls again.
package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Snapshot is all that is known of one Node, by UID.
type Snapshot struct {
	Now time.Time
	// Node is nil once it is deleted. Departed is then its last known state, if there is one.
	Node, Departed *nodes.Node
	// Namesake is another Node that now has its name.
	Namesake *nodes.Node
	// Record is nil if there is none.
	Record *v1alpha1.NodeCleanup
	// RecordIsPartial is true if the record is from a cache, which has left its manifest out and perhaps more.
	RecordIsPartial bool
	// HasSuccessor is true if a later Node of the same name has been deleted too.
	HasSuccessor bool
	// KeptLease is the Node's Lease if the operator keeps that, as far as its watch has seen. SeesLeases is false while that watch fails.
	KeptLease  *nodes.KeptLease
	SeesLeases bool
	// Policy is nil if none governs the Node. Rivals tie with it.
	Policy *policy.Policy
	Rivals []string
	// Findable is true if one of the policy's sources could find the machine with no Node to go by.
	Findable bool
	// NoSourceFix says how to cover a Node that no source owns.
	NoSourceFix func(*nodes.Node) string

	ClusterState *ClusterState
	Deletions    *Deletions
	// RecordsFrom is the time of the oldest deletion whose record there is room for.
	RecordsFrom time.Time

	// Answer has just come in. Asking is true while one is awaited.
	Answer *existence.Answer
	Asking bool
	// AskedAt is the At of the answer before, and GoneAt its GoneAt. A zero AskedAt
	// means that there is none, or that it is out of date.
	AskedAt, GoneAt time.Time

	// The rest is gathered on demand, after Answer came in.

	// Lease is set once the Node and its Lease have been read uncached.
	Lease    *nodes.Lease
	Access   *Access
	Workload *Workload
	// Refusals is the outcome of NeedTrialEviction, and Evicted that of ActionEvict.
	Refusals, Evicted *Evictions
	Etcd              *EtcdMember
	Events            *NodeEvents
	// Survey is of the deleted Node's leftovers.
	Survey *Survey
	// Replicas holds what has been read for each Decision.Replica.
	Replicas map[string]*Replica
	// LeaseRefused is true if the API server has refused ActionKeepLease.
	LeaseRefused bool
	// RestoreRefusal is why ActionRestore failed.
	RestoreRefusal string
	// GivenBack is the outcome of ActionGiveBack.
	GivenBack *GivenBack
}

// Access is what the operator's role lacks.
type Access struct {
	// Missing is what a deletion needs.
	Missing []string
	// MissingToKeepLeases is what it takes to keep a deleted Node's Lease.
	MissingToKeepLeases []string
}

// Survey is the outcome of a look at a deleted Node's leftovers. It is empty if that failed, and they then stay as they were.
type Survey struct{ *leftovers.Survey }

// Replica is what has just been read of a pod whose claims may be deleted.
type Replica struct {
	leftovers.Replica
	// MissingRights is what the operator's role lacks to delete claims.
	MissingRights []string
	// Lease is that of the deleted Node's name. It and Snapshot.Namesake are read last.
	Lease nodes.Lease
	// ClaimsDeleted is true once ActionDeleteClaims has succeeded.
	ClaimsDeleted bool
}

// GivenBack names what a Node that registered again was given of its predecessor's.
type GivenBack struct{ Items []string }

// EtcdMember is what is known of a control plane's etcd member.
type EtcdMember struct {
	// ID is empty if the member has left.
	ID string
	// Blocked is why the member must not be removed.
	Blocked string
}

// Need is a fact that Decide cannot do without.
type Need uint8

// The needs, each named for the Snapshot field that meets it.
const (
	NeedNothing Need = iota
	// NeedLease also refreshes Node and Namesake.
	NeedLease
	NeedAccess
	NeedWorkload
	NeedTrialEviction
	NeedEtcd
	NeedEvents
	// NeedRecord is met when RecordIsPartial is false.
	NeedRecord
	NeedSurvey
	// NeedReplica is for the Decision's Replica.
	NeedReplica
)

// Action is a step to take once the record and the marks are written.
type Action uint8

// The actions.
const (
	ActionNone Action = iota
	// ActionEvict sets Snapshot.Evicted.
	ActionEvict
	// ActionRemoveEtcdMember removes Status.Drain.EtcdMember, then clears Snapshot.Etcd and Snapshot.Lease.
	ActionRemoveEtcdMember
	// ActionKeepLease makes the record an owner of the Node's Lease. It sets Snapshot.Lease or Snapshot.LeaseRefused.
	ActionKeepLease
	// ActionDelete deletes the Node as last read. A later snapshot shows that.
	ActionDelete
	// ActionRestore sets Snapshot.Namesake or Snapshot.RestoreRefusal.
	ActionRestore
	// ActionGiveBack gives the Namesake what the Node had, and sets Snapshot.GivenBack.
	ActionGiveBack
	// ActionRetainVolumes sets the volumes of the Replica's recorded claims to Retain, and drops what was read of it.
	ActionRetainVolumes
	// ActionDeleteClaims deletes those claims, and the pod if it is still bound to the deleted Node. It sets Replica.ClaimsDeleted.
	ActionDeleteClaims
)

// Decision is what should be, in the order in which to bring it about.
type Decision struct {
	// Need, if set, voids all other fields but Replica.
	Need Need
	// Replica is the namespace and name of the pod that the Need or the Action is about, if any.
	Replica string

	// Refuted holds the gone keys to remember for the Node, or for its Namesake once it is deleted.
	Refuted []string
	// HandBackLease passes the kept Lease to the Node that now has its name.
	HandBackLease bool
	// VoidApprovals empties spec.approvedHolds.
	VoidApprovals bool
	// Status is the record's status, or nil for no record.
	Status *v1alpha1.NodeCleanupStatus
	Marks  nodes.Marks
	Action Action
	// Stalled is true for a drain that waits to try a failed write again. Meanwhile it takes no place under the rate limit.
	Stalled bool
	// Ask is a question for the sources.
	Ask *existence.Question
	// WakeAt is when to decide again if nothing else happens, or zero.
	WakeAt time.Time
}
