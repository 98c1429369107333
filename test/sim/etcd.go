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
	storage
	nodes   []*node
	records []*record
	leases  []*lease
	events  []nodeEvent
	memory  *existence.Memory
	// departures holds the deletions of Nodes, the oldest first.
	departures []departure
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
	e.leases = slices.Clone(e.leases)
	for i, l := range e.leases {
		e.leases[i] = new(*l)
	}
	e.storage = e.storage.clone()
	e.events = slices.Clone(e.events)
	e.departures = slices.Clone(e.departures)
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

func (e *etcd) lease(name string) *lease {
	return find(e.leases, func(l *lease) bool { return l.name == name })
}

func (e *etcd) ownerRecordOf(l *lease) *record {
	return find(e.records, func(r *record) bool { return r.UID == l.ownerRecord })
}

func (e *etcd) departureOf(uid types.UID) *departure {
	return e.lastDepartureWith(func(d *departure) bool { return d.UID == uid })
}

func (e *etcd) lastDeparture(name string) *departure {
	return e.lastDepartureWith(func(d *departure) bool { return d.Name == name })
}

func (e *etcd) lastDepartureWith(match func(*departure) bool) *departure {
	for i := len(e.departures) - 1; i >= 0; i-- {
		if match(&e.departures[i]) {
			return &e.departures[i]
		}
	}
	return nil
}

// restoreEtcd takes a snapshot now, and goes back to the snapshot after that time.
func (w *world) restoreEtcd(span time.Duration) {
	snapshot := w.etcd.clone()
	for _, n := range snapshot.nodes {
		n.stop(w.Now())
	}
	for _, l := range snapshot.leases {
		l.stop(w.Now())
		l.renewalIsDue = false
	}
	snapshot.loseUnrecordedDepartures(w.Now())
	w.After(span, func() {
		w.narrate("etcd is restored")
		w.stopOperator(30 * time.Second)
		w.etcd = snapshot
		w.stirControllers()
		for _, n := range w.etcd.nodes {
			w.fallSilent(n)
		}
		for _, l := range w.etcd.leases {
			if l.awaitsCollector {
				w.collectGarbage(l.name)
			}
		}
		for _, m := range w.machines {
			w.followKubelet(m)
		}
	})
}
