package sim

import (
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file plays the kubelets, and the controller that marks a silent Node Unknown.

const (
	renewEvery = 10 * time.Second
	// statusEvery is the longest time between two statuses of a kubelet that renews its Lease.
	statusEvery = 5 * time.Minute
	// monitorGrace is how long the control plane waits before it marks a Node Unknown.
	monitorGrace = 50 * time.Second
)

// kubeletOf returns the machine whose kubelet reaches the API server under that name, or nil.
func (w *world) kubeletOf(name string) *machine {
	return find(w.machines, func(m *machine) bool { return m.nodeName == name && m.reaches() })
}

// followKubelet brings a machine's Node and Lease in line with what its kubelet can do now.
func (w *world) followKubelet(m *machine) {
	n := w.etcd.named(m.nodeName)
	if !m.reaches() {
		m.absence = nil
		w.stopRenewingLease(m)
		if n != nil && n.renewing && n.machine == m {
			w.fallSilent(n)
		}
		return
	}
	if m.mayRegister && m.registersAt.IsZero() {
		w.startKubelet(m)
	}
	if n == nil && m.mayRegister && !w.Now().Before(m.registersAt) {
		n = w.register(m)
	}
	if n == nil {
		w.runWithoutNode(m)
		return
	}
	if !n.renewing {
		w.startRenewing(n, m)
		w.noteRenewal(n)
		w.narrate("%s renews its Lease, from %s", n.Name, m.id)
		w.After(m.slowStatus, func() { w.postStatus(n) })
		return
	}
	// A Node that renews and is still Unknown has its first status on the way.
	if n.Health != nodes.Silent {
		w.postStatus(n)
	}
}

// kubeletStart is one way in which a kubelet starts. It renews a Lease and registers side by side, so either can come first.
type kubeletStart struct {
	registersAfter time.Duration
	// eventIsLost is true if the Starting event never reaches the API server.
	eventIsLost bool
}

var kubeletStarts = []kubeletStart{
	{},
	{registersAfter: 2 * time.Second, eventIsLost: true},
	{registersAfter: 25 * time.Second},
}

// startKubelet follows the first request of a kubelet that has just started.
func (w *world) startKubelet(m *machine) {
	start := kubeletStarts[w.serial%len(kubeletStarts)]
	if !start.eventIsLost {
		w.recordEvent(nodeEvent{name: m.nodeName, at: w.Now().Add(m.skew)})
	}
	m.registersAt = w.Now()
	// The time to register shows only if there is a Lease to renew meanwhile.
	if w.etcd.named(m.nodeName) == nil && w.etcd.lease(m.nodeName) != nil {
		w.narrate("the kubelet of %s starts: %+v", m.nodeName, start)
		m.registersAt = w.Now().Add(start.registersAfter)
		w.After(start.registersAfter, func() { w.followKubelet(m) })
	}
}

// runWithoutNode plays a kubelet that has no Node, and renews the Lease of its name if that exists.
func (w *world) runWithoutNode(m *machine) {
	if w.leaseRenewedBy(m) == nil {
		w.renewLease(m)
	}
	if !m.mayRegister && m.absence == nil {
		w.narrate("the kubelet of %s runs with no Node, on %s", m.nodeName, m.id)
		w.beginAbsence(m)
	}
}

// startRenewing has the machine's kubelet take up the Node and its Lease.
func (w *world) startRenewing(n *node, m *machine) {
	if n.machine != m {
		n.takenOver = true
	}
	n.machine = m
	n.usedBy = m.installation
	n.start(m, w.Now())
	w.renewLease(m)
	m.mayRegister = false
	m.lastNode = n.UID
	m.absence = nil
}

func (w *world) postStatus(n *node) {
	if !n.renewing || !w.etcd.holds(n) {
		return
	}
	m := n.machine
	health := nodes.Ready
	if m.sick > 0 {
		health = nodes.Unhealthy
	}
	n.postedAt = w.Now()
	w.edit(n, func(summary *nodes.Node) {
		describe(summary, m)
		if summary.Health != health {
			w.setHealth(n, health, m.skew)
		}
	})
}

// fallSilent stops the renewals. The control plane marks the Node Unknown after monitorGrace, unless the kubelet is back by then.
func (w *world) fallSilent(n *node) {
	n.stop(w.Now())
	lastRenewal := n.renewed
	n.forgetMisses()
	w.After(monitorGrace, func() {
		stayedSilent := !n.renewing && n.renewed.Equal(lastRenewal)
		hasKubeletsStatus := n.IsReady() || n.Health == nodes.Unhealthy
		if stayedSilent && hasKubeletsStatus && w.etcd.holds(n) {
			w.edit(n, func(*nodes.Node) { w.setHealth(n, nodes.Silent, w.controlPlaneSkew) })
			n.markSkew = w.controlPlaneSkew
		}
	})
}

var healthNames = [...]string{nodes.Ready: "Ready", nodes.Unhealthy: "not Ready", nodes.Silent: "Unknown"}

// setHealth changes the Ready condition as part of an edit, by a clock with that skew.
// The Node's Since becomes the earliest time to which an operator may date the change.
func (w *world) setHealth(n *node, health nodes.Health, skew time.Duration) {
	n.Health = health
	n.Transition = w.Now().Add(skew)
	n.Since = earliest(n.Transition, w.Now())
	n.LastStatus = nil
	if health == nodes.Silent {
		lastPosted := latest(n.postedAt, n.renewed.Add(-statusEvery))
		n.LastStatus = new(lastPosted.Add(n.skew))
		n.Since = latest(n.Since, earliest(*n.LastStatus, w.Now()))
	}

	w.noteWitnessed(n)
	if health != nodes.Ready && !n.troubled {
		n.troubled = true
		w.tally.Troubled++
	}
	n.audit = audit{reputation: n.reputation}
	n.rememberedAtDeath = health == nodes.Silent && w.remembered(n) != nil
	w.narrate("%s is %s", n.Name, healthNames[health])
}
