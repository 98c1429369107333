package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// etcd is all that a restore rolls back.
type etcd struct {
	nodes   []*node
	records []*record
	memory  *existence.Memory
	// deletions are the audit's notes for the rate limit. They roll back too, as the operator's own count does.
	deletions []deletion
	// readyBeforeFade holds the Nodes of the pool that last began to fade out, at fadeBegan.
	readyBeforeFade []*node
	fadeBegan       time.Time
}

type record = v1alpha1.NodeCleanup

func (e etcd) clone() etcd {
	e.nodes = slices.Clone(e.nodes)
	for i, n := range e.nodes {
		e.nodes[i] = new(*n)
		e.nodes[i].looks = slices.Clone(n.looks)
	}
	e.records = slices.Clone(e.records)
	for i, r := range e.records {
		e.records[i] = new(*r)
	}
	e.deletions = slices.Clone(e.deletions)
	return e
}

func (e *etcd) named(name string) *node {
	return find(e.nodes, func(n *node) bool { return n.Name == name })
}

func (e *etcd) node(uid types.UID) *node {
	return find(e.nodes, func(n *node) bool { return n.UID == uid })
}

// holds is false for a Node that has been deleted, or that a restore has replaced with its older copy.
func (e *etcd) holds(n *node) bool { return e.node(n.UID) == n }

func (e *etcd) record(uid types.UID) *record {
	return find(e.records, func(r *record) bool { return r.Spec.NodeUID == uid })
}

// restoreEtcd takes a snapshot now, and goes back to the snapshot after that time.
func (w *world) restoreEtcd(span time.Duration) {
	snapshot := w.etcd.clone()
	for _, n := range snapshot.nodes {
		n.renewed = n.lastRenewal(w.Now())
		n.renewing = false
	}
	w.After(span, func() {
		w.narrate("etcd is restored")
		w.stopOperator(30 * time.Second)
		w.etcd = snapshot
		for _, n := range w.etcd.nodes {
			w.fallSilent(n)
		}
		for _, m := range w.machines {
			w.followKubelet(m)
		}
	})
}
