package offline

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// errNoStorage ends a Cluster's part at a Node's deletion. What becomes of its pods and claims then is up to other controllers.
var errNoStorage = errors.New("a cluster in memory has no pods or volumes")

// Facts are the reads that a Cluster cannot answer from its notes.
type Facts interface {
	MissingRights(ctx context.Context) (lifecycle.Access, error)
	Workload(ctx context.Context, node *nodes.Node) (*lifecycle.Workload, error)
	TryEvictions(ctx context.Context, node *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error)
}

// Cluster is an engine.Cluster that keeps its Nodes and records in memory, and changes nothing in a real cluster.
type Cluster struct {
	nodes.Cache
	Facts
	leases  nodes.LeaseReader
	records map[nodes.Key]*v1alpha1.NodeCleanup
}

// NewCluster returns a Cluster that starts with those Nodes and records.
func NewCluster(facts Facts, leases nodes.LeaseReader, all []*nodes.Node, records []v1alpha1.NodeCleanup) *Cluster {
	c := &Cluster{Facts: facts, leases: leases, records: map[nodes.Key]*v1alpha1.NodeCleanup{}}
	for _, node := range all {
		c.Put(node)
	}
	for i := range records {
		c.records[nodes.KeyOf(&records[i])] = &records[i]
	}
	return c
}

// Record implements engine.Cache.
func (c *Cluster) Record(key nodes.Key) *v1alpha1.NodeCleanup { return c.records[key] }

// Records implements engine.Cache.
func (c *Cluster) Records(name string) (records []v1alpha1.NodeCleanup) {
	for key, record := range c.records {
		if name == "" || key.Name == name {
			records = append(records, *record)
		}
	}
	slices.SortFunc(records, func(a, b v1alpha1.NodeCleanup) int { return cmp.Compare(a.Name, b.Name) })
	return records
}

// EachRecord implements engine.Cache.
func (c *Cluster) EachRecord() iter.Seq[*v1alpha1.NodeCleanup] {
	return func(yield func(*v1alpha1.NodeCleanup) bool) {
		for _, each := range c.Records("") {
			if !yield(&each) {
				return
			}
		}
	}
}

// IsCurrent implements engine.Cache. A Cluster has no watch that could fail.
func (*Cluster) IsCurrent() bool { return true }

// Departed implements engine.Cache.
func (c *Cluster) Departed(key nodes.Key) *nodes.Node { return nodes.Recorded(c.Record(key)) }

// ReadRecord implements engine.Reader. A Cluster holds its records whole.
func (c *Cluster) ReadRecord(_ context.Context, key nodes.Key) (*v1alpha1.NodeCleanup, error) {
	return c.Record(key), nil
}

// ReadNode implements engine.Reader.
func (c *Cluster) ReadNode(_ context.Context, name string) (*nodes.Node, error) {
	return c.Node(name), nil
}

// ReadLeases implements engine.Reader.
func (c *Cluster) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	return c.leases(ctx, names)
}

// EventsAbout implements engine.Reader. Nobody else deletes here, and no kubelet starts.
func (*Cluster) EventsAbout(context.Context, nodes.Key) lifecycle.NodeEvents {
	return lifecycle.NodeEvents{}
}

// SurveyLeftovers implements engine.Reader.
func (*Cluster) SurveyLeftovers(context.Context, []v1alpha1.Leftover) (*leftovers.Survey, error) {
	return nil, errNoStorage
}

// ReadReplica implements engine.Reader.
func (*Cluster) ReadReplica(context.Context, v1alpha1.LeftoverPod, []string) lifecycle.Replica {
	return lifecycle.Replica{Replica: leftovers.Replica{Failure: errNoStorage}}
}

// RetainVolume implements engine.Writer.
func (*Cluster) RetainVolume(context.Context, v1alpha1.LeftoverVolumeRef) error { return errNoStorage }

// DeleteClaim implements engine.Writer.
func (*Cluster) DeleteClaim(context.Context, v1alpha1.Leftover) error { return errNoStorage }

// RemovePod implements engine.Writer.
func (*Cluster) RemovePod(context.Context, metav1.ObjectMeta) error { return errNoStorage }

// KeptLease implements engine.Cache.
func (*Cluster) KeptLease(nodes.Key) *nodes.KeptLease { return nil }

// SeesLeases implements engine.Cache. No kubelet comes back here, so a Cluster does not follow the Leases of deleted Nodes.
func (*Cluster) SeesLeases() bool { return false }

// KeepLease implements engine.Writer.
func (*Cluster) KeepLease(_ context.Context, record *v1alpha1.NodeCleanup, _ *nodes.Node, last nodes.Lease) (nodes.Lease, error) {
	last.KeptFor = record.Spec.NodeUID
	return last, nil
}

// HandBackLease implements engine.Writer.
func (*Cluster) HandBackLease(context.Context, types.UID, *nodes.Node) error { return nil }

// GiveBack implements engine.Writer. A Node's summary does not show all that the Node lacks, so nothing is added.
func (*Cluster) GiveBack(context.Context, *nodes.Node, *corev1.Node) ([]string, error) {
	return nil, nil
}

// Mark implements engine.Writer.
func (c *Cluster) Mark(_ context.Context, node *nodes.Node, want nodes.Marks) (*nodes.Node, error) {
	node = node.Marked(want)
	c.Put(node)
	return node, nil
}

// Evict implements engine.Writer, with a dry run.
func (c *Cluster) Evict(ctx context.Context, node *nodes.Node, pods []metav1.ObjectMeta) ([]string, error) {
	return c.TryEvictions(ctx, node, pods)
}

// Delete implements engine.Writer.
func (c *Cluster) Delete(_ context.Context, node *nodes.Node) error {
	if node.Finalizers == "" {
		c.Remove(node)
		return nil
	}
	terminating := *node
	terminating.Terminating = true
	c.Put(&terminating)
	return nil
}

// Restore implements engine.Writer.
func (*Cluster) Restore(context.Context, *corev1.Node) (*nodes.Node, error) {
	return nil, lifecycle.Refuse("no kubelet runs here")
}

// CreateRecord implements engine.Writer.
func (c *Cluster) CreateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.UpdateRecord(ctx, record)
}

// UpdateStatus implements engine.Writer.
func (c *Cluster) UpdateStatus(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.UpdateRecord(ctx, record)
}

// UpdateRecord implements engine.Writer.
func (c *Cluster) UpdateRecord(_ context.Context, record *v1alpha1.NodeCleanup) error {
	c.records[nodes.KeyOf(record)] = record
	return nil
}

// DeleteRecord implements engine.Writer.
func (c *Cluster) DeleteRecord(_ context.Context, record *v1alpha1.NodeCleanup) error {
	delete(c.records, nodes.KeyOf(record))
	return nil
}

// SaveMemory implements engine.Writer.
func (*Cluster) SaveMemory(context.Context) error { return nil }
