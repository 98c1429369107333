package engine

import (
	"context"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Cluster is the API server, or what stands in for it.
type Cluster interface {
	Cache
	Reader
	Writer
}

// Cache answers at once, and may lag. The objects that a Cache returns must not be changed.
type Cache interface {
	Nodes() []*nodes.Node
	// Node returns the Node of that name, or nil.
	Node(name string) *nodes.Node
	// RestoreDates gives the Nodes the dates that they had before a restart.
	RestoreDates(dates map[types.UID]nodes.Date)
	// IsCurrent is false while a change to a Node, a record, a policy or a Secret may go unheard.
	IsCurrent() bool
	// KeptLease returns the Lease that is kept for a Node, or nil. SeesLeases is false while that may be wrong for longer than a moment.
	KeptLease(key nodes.Key) *nodes.KeptLease
	SeesLeases() bool
	// Departed returns a deleted Node as its record has it. The result may be nil before the record tells of the deletion, and once that is no longer recent.
	Departed(key nodes.Key) *nodes.Node
	// Record returns a Node's record, or nil. The record never lags behind the Writer.
	// Here and in Records, the manifest may be left out, and so may the details of a record that only waits to expire.
	Record(key nodes.Key) *v1alpha1.NodeCleanup
	// Records returns the records of all Nodes that have had that name, or every record for "".
	Records(name string) []v1alpha1.NodeCleanup
	// EachRecord visits every record, without a copy of them all, which may take megabytes.
	EachRecord() iter.Seq[*v1alpha1.NodeCleanup]
}

// Reader reads the facts that the state machine asks for, with no cache.
type Reader interface {
	// ReadNode returns the Node of that name, or nil.
	ReadNode(ctx context.Context, name string) (*nodes.Node, error)
	// ReadRecord returns a record that the Cache has, with its manifest.
	ReadRecord(ctx context.Context, key nodes.Key) (*v1alpha1.NodeCleanup, error)
	ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error)
	// MissingRights describes what the operator's role lacks.
	MissingRights(ctx context.Context) (lifecycle.Access, error)
	Workload(ctx context.Context, node *nodes.Node) (*lifecycle.Workload, error)
	// EventsAbout sums up the events about a deleted Node and its name, as far as they can be read.
	EventsAbout(ctx context.Context, key nodes.Key) lifecycle.NodeEvents
	// SurveyLeftovers looks at all that tells whether a deleted Node's leftovers are still there. Several Nodes may share one look.
	SurveyLeftovers(ctx context.Context, left []v1alpha1.Leftover) (*leftovers.Survey, error)
	// ReadReplica reads a StatefulSet's pod and all around it, unless a right is missing. It leaves the Lease out.
	ReadReplica(ctx context.Context, pod v1alpha1.LeftoverPod, recordedClaims []string) lifecycle.Replica
	// TryEvictions asks for all of the evictions as a dry run, within a bounded time. One that gets no answer counts as refused.
	TryEvictions(ctx context.Context, node *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error)
}

// Writer holds every write. A write fails if its object has changed since it was read.
type Writer interface {
	// Mark gives the Node exactly those marks of ours, and returns the updated Node.
	Mark(ctx context.Context, node *nodes.Node, want nodes.Marks) (*nodes.Node, error)
	// Evict asks for one short batch of evictions, from the first pod on, and says what refused.
	// If pods are left for another batch, or the context's deadline passed before an answer, the error is a *lifecycle.UnfinishedError.
	Evict(ctx context.Context, node *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error)
	Delete(ctx context.Context, node *nodes.Node) error
	// Restore creates a Node again. Its error may be a lifecycle.Refusal.
	Restore(ctx context.Context, node *corev1.Node) (*nodes.Node, error)
	// GiveBack applies nodes.GiveBack to a Node, whatever has changed in it, and names what that has added.
	GiveBack(ctx context.Context, node *nodes.Node, earlier *corev1.Node) ([]string, error)

	// KeepLease labels the Lease of a record's Node, or creates it if the last reading showed none, and returns the Lease as it then is.
	// The Lease's owners become the record and the Node. node is nil once that is deleted.
	KeepLease(ctx context.Context, record *v1alpha1.NodeCleanup, node *nodes.Node, last nodes.Lease) (nodes.Lease, error)
	// HandBackLease makes a Node the only owner of the Lease of its name, if that is still kept for the Node of that UID.
	HandBackLease(ctx context.Context, keptFor types.UID, node *nodes.Node) error

	// RetainVolume sets a volume's reclaim policy to Retain, and DeleteClaim deletes a claim. Each touches only the object of that UID.
	RetainVolume(ctx context.Context, volume v1alpha1.LeftoverVolumeRef) error
	DeleteClaim(ctx context.Context, claim v1alpha1.Leftover) error
	// RemovePod evicts a pod of a deleted Node with no grace period, since no kubelet will confirm its end.
	RemovePod(ctx context.Context, pod metav1.ObjectMeta) error

	// These three fill the record in as it was written. A status with no manifest keeps the one that is stored.
	CreateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error
	UpdateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error
	UpdateStatus(ctx context.Context, record *v1alpha1.NodeCleanup) error
	DeleteRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error
	// SaveMemory stores the Config's Memory, if that has changed.
	SaveMemory(ctx context.Context) error
}

// Sources builds what a policy names.
type Sources interface {
	// Groups returns one group for each kind of source. Those of existing that have not changed are kept.
	Groups(ctx context.Context, p *policy.Policy, existing existence.Groups) existence.Groups
	// NoSourceFix says how to cover a Node that no source owns.
	NoSourceFix(node *nodes.Node, pool existence.Pool) string
}

// Etcd reaches the etcd members of control planes, for policies that have etcdMemberRemoval.
type Etcd interface {
	EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember
	RemoveEtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node, id string) error
}

// Scheduler is the clock, and says when the engine works.
type Scheduler interface {
	Now() time.Time
	// Enqueue has Reconcile called soon. Calls for one key never overlap.
	Enqueue(key nodes.Key)
	// EnqueueLast is Enqueue for a pass that only keeps the books, and may wait for all others.
	EnqueueLast(key nodes.Key)
	// Repeat calls step until the context ends: soon after each wake, and at the time that step last returned
	// unless that is zero. The calls never overlap.
	Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func())
}

// Observer is told what happens. Any of its functions may be nil.
type Observer struct {
	// Weighing is called when a pass takes up an answer, and again if that pass fails and is repeated.
	Weighing func(key nodes.Key, answer *existence.Answer)
	// RecordWritten follows each write of a status.
	RecordWritten func(ctx context.Context, before *v1alpha1.NodeCleanupStatus, record *v1alpha1.NodeCleanup)
	// Event reports what no record shows.
	Event func(key nodes.Key, eventType, reason, note string)
	// HealthChanged means that any policy's Health may have changed.
	HealthChanged func()
}
