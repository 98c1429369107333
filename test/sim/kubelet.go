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

// followKubelet brings a machine's Node in line with what its kubelet can do now.
func (w *world) followKubelet(m *machine) {
	n := w.etcd.named(m.nodeName)
	if !m.reaches() {
		if n != nil && n.renewing && n.machine == m {
			w.fallSilent(n)
		}
		return
	}
	if n == nil {
		if !m.mayRegister {
			return
		}
		n = w.register(m)
	}
	if !n.renewing {
		n.startRenewing(m, w.Now())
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

// startRenewing has the machine's kubelet take up the Node's Lease.
func (n *node) startRenewing(m *machine, now time.Time) {
	if n.machine != m {
		n.takenOver = true
	}
	n.machine = m
	n.renewing = true
	n.renewed = now
	n.skew = m.skew
	m.mayRegister = false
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
	lastRenewal := n.lastRenewal(w.Now())
	n.renewed = lastRenewal
	n.renewing = false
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
	n.LastStatus = time.Time{}
	if health == nodes.Silent {
		lastPosted := latest(n.postedAt, n.renewed.Add(-statusEvery))
		n.LastStatus = lastPosted.Add(n.skew)
		n.Since = latest(n.Since, earliest(n.LastStatus, w.Now()))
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
