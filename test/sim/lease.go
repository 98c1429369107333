package sim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file plays the Leases, and the garbage collector.

// slowCollection is how long the garbage collector takes when it is not done at once.
const slowCollection = 2 * time.Second

// renewals stand for a kubelet's heartbeats, which are too many to play one by one.
type renewals struct {
	// While renewing, renewed is the first renewal in a row. Otherwise renewed is the last renewal.
	renewing bool
	renewed  time.Time
	// skew is that of the kubelet's clock.
	skew time.Duration
}

func (r *renewals) start(m *machine, now time.Time) {
	*r = renewals{renewing: true, renewed: now, skew: m.skew}
}

func (r *renewals) stop(now time.Time) {
	r.renewed = r.lastRenewal(now)
	r.renewing = false
}

func (r *renewals) lastRenewal(now time.Time) time.Time {
	if r.renewing {
		return r.renewed.Add(now.Sub(r.renewed).Truncate(renewEvery))
	}
	return r.renewed
}

// lease is a Lease object, which can outlive its Node.
type lease struct {
	name string
	// ownerNode and ownerRecord are the UIDs in the owner references. Either may be empty.
	ownerNode, ownerRecord types.UID
	// keptFor is the value of the operator's label.
	keptFor types.UID

	renewals
	// renewer is the machine whose kubelet has renewed the Lease last.
	renewer *machine
	// renewalIsDue is true while the next renewal is on the clock.
	renewalIsDue bool
	// awaitsCollector is true from the loss of an owner until the garbage collector has looked at the Lease.
	awaitsCollector bool
}

func (w *world) createLease(name string) *lease {
	l := &lease{name: name}
	w.etcd.leases = append(w.etcd.leases, l)
	return l
}

func (w *world) readLeases(_ context.Context, names []string) (map[string]nodes.Lease, error) {
	w.traceCall(apiStream, "ReadLeases", names)
	leases := make(map[string]nodes.Lease, len(names))
	for _, name := range names {
		if l := w.etcd.lease(name); l != nil {
			leases[name] = w.readingOf(l)
		}
	}
	return leases, nil
}

func (w *world) readingOf(l *lease) nodes.Lease {
	reading := nodes.Lease{Exists: true, KeptFor: l.keptFor}
	if l.renewed.IsZero() {
		return reading
	}
	renewed := l.lastRenewal(w.Now())
	reading.RenewTime = renewed.Add(l.skew)
	reading.Written = renewed
	if n := w.etcd.named(l.name); n != nil {
		reading.Written = renewed.Add(n.markSkew)
	}
	return reading
}

// renewLease has a kubelet that reaches the API server renew its Lease from now on. A kubelet creates a Lease only if it has a Node.
func (w *world) renewLease(m *machine) {
	l := w.etcd.lease(m.nodeName)
	if l == nil {
		n := w.etcd.named(m.nodeName)
		if n == nil {
			return
		}
		l = w.createLease(n.Name)
		l.ownerNode = n.UID
	}
	l.start(m, w.Now())
	l.renewer = m
	w.publishIfKept(l)
}

// leaseRenewedBy returns the Lease that the machine's kubelet is renewing, or nil.
func (w *world) leaseRenewedBy(m *machine) *lease {
	return find(w.etcd.leases, func(l *lease) bool { return l.renewer == m && l.renewing })
}

func (w *world) stopRenewingLease(m *machine) {
	if l := w.leaseRenewedBy(m); l != nil {
		l.stop(w.Now())
		w.publishIfKept(l)
	}
}

// publishIfKept shows a Lease to the operator's watch, which selects by the label. Only such a Lease has each of its renewals played.
func (w *world) publishIfKept(l *lease) {
	if l.keptFor == "" {
		return
	}
	w.publishLease(l.name, w.readingOf(l))
	if !l.renewing || l.renewalIsDue {
		return
	}
	l.renewalIsDue = true
	next := l.lastRenewal(w.Now()).Add(renewEvery)
	w.After(next.Sub(w.Now()), func() {
		l.renewalIsDue = false
		if w.etcd.lease(l.name) == l {
			w.publishIfKept(l)
		}
	})
}

func (w *world) publishLease(name string, reading nodes.Lease) {
	if w.operator != nil {
		w.operator.watchLease(name, reading)
	}
}

// collectGarbage follows the deletion of a Node or a record, and deletes the Lease of that name if it has no owner left.
func (w *world) collectGarbage(name string) {
	l := w.etcd.lease(name)
	if l == nil {
		return
	}
	l.awaitsCollector = true
	takes := choose(w.serial%2 == 0, slowCollection, 0)
	w.After(takes, func() {
		l.awaitsCollector = false
		hasOwner := w.etcd.node(l.ownerNode) != nil || w.etcd.ownerRecordOf(l) != nil
		if hasOwner || w.etcd.lease(name) != l {
			return
		}
		w.narrate("the Lease of %s is collected", name)
		w.etcd.leases = without(w.etcd.leases, l)
		if l.keptFor != "" {
			w.publishLease(name, nodes.Lease{})
		}
		if l.renewing {
			w.renewLease(l.renewer)
		}
	})
}
