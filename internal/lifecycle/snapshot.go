// Package lifecycle is the state machine: a pure function of a snapshot and the time.
//
// Package engine builds a Snapshot and calls Decide. If the Decision has a Need, it adds that fact and
// calls again. Otherwise it carries the Decision out. After an Action it updates the Snapshot and calls again.
package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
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
	// Deleter is the controller that has announced the Node's deletion, or empty.
	Deleter *string
	// RestoreRefusal is why ActionRestore failed.
	RestoreRefusal string
}

// Access is what the operator's role lacks for a deletion.
type Access struct{ Missing []string }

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
	NeedDeleter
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
	// ActionDelete deletes the Node as last read. A later snapshot shows that.
	ActionDelete
	// ActionRestore sets Snapshot.Namesake or Snapshot.RestoreRefusal.
	ActionRestore
)

// Decision is what should be, in the order in which to bring it about.
type Decision struct {
	// Need, if set, voids all other fields.
	Need Need

	// Refuted holds the gone keys to remember.
	Refuted []string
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
