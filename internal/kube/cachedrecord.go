package kube

import (
	"crypto/sha256"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// cachedRecord is what stays in memory of a record. It is immutable.
// Most records only wait to expire, and of those it holds no more than an outline.
type cachedRecord struct {
	name    string
	uid     types.UID
	version string
	key     nodes.Key

	// active is nil for an outline, which has outcome and deletedAt instead.
	active    *activeRecord
	outcome   unique.Handle[outcome]
	deletedAt time.Time
}

// activeRecord is a record without its manifest.
type activeRecord struct {
	v1alpha1.NodeCleanup
	// manifestDigest tells whether a Node's manifest is the one that is stored.
	manifestDigest [sha256.Size]byte
	// departed sums up the manifest of a deleted Node, whose machine may be looked for.
	departed *nodes.Node
}

// outcome is the part of an outline that many records share.
type outcome struct {
	policy         string
	phase          v1alpha1.Phase
	reason         v1alpha1.Reason
	deletedByOther bool
	undo           v1alpha1.Undo
}

func newCachedRecord(record *v1alpha1.NodeCleanup, now time.Time) *cachedRecord {
	cached := &cachedRecord{
		name:    record.Name,
		uid:     record.UID,
		version: record.ResourceVersion,
		key:     nodes.KeyOf(record),
	}
	status := &record.Status
	if lifecycle.OnlyAwaitsExpiry(status, now) {
		cached.outcome = unique.Make(outcome{
			policy:         status.Policy,
			phase:          status.Phase,
			reason:         status.Reason,
			deletedByOther: status.DeletedByOther,
			undo:           status.Undo,
		})
		cached.deletedAt = status.DeletedAt.Time
		return cached
	}

	active := &activeRecord{NodeCleanup: *record}
	active.ManagedFields = nil
	active.Status.Manifest = nil
	if status.Manifest != nil {
		active.manifestDigest = sha256.Sum256(status.Manifest.Raw)
	}
	if lifecycle.IsRecentDeletion(status, now) {
		active.departed = nodes.Recorded(record)
	}
	if active.departed != nil {
		active.departed.Manifest = nil
	}
	cached.active = active
	return cached
}

// record returns nil for a nil cachedRecord.
func (r *cachedRecord) record() *v1alpha1.NodeCleanup {
	if r == nil {
		return nil
	}
	if r.active != nil {
		return &r.active.NodeCleanup
	}
	return new(r.outline())
}

func (r *cachedRecord) outline() v1alpha1.NodeCleanup {
	outcome := r.outcome.Value()
	return v1alpha1.NodeCleanup{
		ObjectMeta: metav1.ObjectMeta{Name: r.name, UID: r.uid, ResourceVersion: r.version},
		Spec:       v1alpha1.NodeCleanupSpec{NodeName: r.key.Name, NodeUID: r.key.UID},
		Status: v1alpha1.NodeCleanupStatus{
			Policy:         outcome.policy,
			Phase:          outcome.phase,
			Reason:         outcome.reason,
			DeletedByOther: outcome.deletedByOther,
			Undo:           outcome.undo,
			DeletedAt:      &metav1.MicroTime{Time: r.deletedAt},
		},
	}
}

// isOutline goes by the creation time, which the API server gives every object and which an outline leaves out.
func isOutline(record *v1alpha1.NodeCleanup) bool {
	return record.ResourceVersion != "" && record.CreationTimestamp.IsZero()
}

// These methods let a reflector hold a cachedRecord while it reads a list.

func (r *cachedRecord) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: r.name} }

func (r *cachedRecord) DeepCopyObject() runtime.Object { return r }

func (*cachedRecord) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
