package sim

import (
	"net/netip"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file plays the machines that come back under a new name and those that only seem to, and says what the cluster shows of them.

const (
	// cloneMachine cuts a machine off, and adds another with the same firmware UUID.
	cloneMachine kind = "clone"
	// passAddress cuts a machine off, and adds another that gets its address.
	passAddress kind = "pass the address on"
)

// rejoining is how a machine comes back under a new name.
type rejoining string

const (
	afterBoot    rejoining = ""
	atNewAddress rejoining = "at a new address"
	// withNoBoot restarts only the kubelet, so the old Node's containers run on.
	withNoBoot rejoining = "with no boot"
)

// reinstall has the same machine join under a new Node name, with the firmware UUID that it had.
func (w *world) reinstall(m *machine, how rejoining, takes time.Duration) {
	if how == withNoBoot {
		w.restartKubelet(m, takes)
	} else {
		w.bootFrom(wipedDisk, m, takes)
	}
	if how == atNewAddress && m.exists() {
		w.readdress(m)
	}
	m.nodeName = w.suffixed(m.name)
}

// readdress gives the machine an address that no other has had.
func (w *world) readdress(m *machine) {
	serial := w.nextSerial()
	m.address = netip.AddrFrom4([4]byte{10, 1, byte(serial >> 8), byte(serial)})
	m.file()
}

// addLookalike cuts a machine off, and has a new one join with one of the two keys by which a reinstall is known.
func (w *world) addLookalike(original *machine, e event) {
	if !original.exists() {
		return
	}
	w.afflict(original, &original.cutOff, e.span)
	m := w.newMachine(original.slot)
	if e.kind == cloneMachine {
		m.uuid = original.uuid
	} else {
		m.address = original.address
		w.readdress(original)
	}
	m.file()
	w.narrate("machine %s is created, for the Node %s", m.id, m.nodeName)
	w.boot(m, 2*time.Minute)
}

// successorOf returns a Node with the silent Node's UUID and address that the operator may take for Ready, or nil.
func (o *operator) successorOf(n *node) *node {
	if n.Health != nodes.Silent {
		return nil
	}
	hasBothKeys := func(other *node) bool {
		return other.UID != n.UID && other.SystemUUID == n.SystemUUID && other.Addresses[0] == n.Addresses[0]
	}
	ready := find(o.etcd.nodes, func(other *node) bool { return hasBothKeys(other) && other.IsReady() })
	if ready != nil || o.isUpToDate() {
		return ready
	}
	// The operator may not have noticed yet that the successor has failed, or is deleted.
	if failed := find(o.etcd.nodes, hasBothKeys); failed != nil {
		return failed
	}
	if deleted := o.etcd.lastDepartureWith(func(d *departure) bool { return hasBothKeys(d.node) }); deleted != nil {
		return deleted.node
	}
	return nil
}

// showsSuccessor says whether the operator may know that the Node's machine has booted under another Node.
func (o *operator) showsSuccessor(n *node) bool {
	successor := o.successorOf(n)
	return successor != nil && successor.BootID != n.BootID
}

// withSuccessor returns the check as one that has found the Node superseded, whatever the sources showed.
func (l look) withSuccessor(n, successor *node, now time.Time) look {
	if l.sight == notAsked {
		l.at = now
	}
	l.sight = missing
	l.succeeded = successor.BootID != n.BootID
	l.reassigned = !l.succeeded
	l.voidsRetirement = false
	return l
}

// auditSuccession checks a step against a Node whose record says that its machine has booted under another Node.
func (w *world) auditSuccession(n *node, step burden) {
	r := w.etcd.record(n.UID)
	if r == nil || !existence.HasBootedAgain(r.Status.Sources) || !n.machine.exists() {
		return
	}
	switch {
	case step == burdenTaint:
		w.violate(falseSuccession, "%s was tainted out of service, although its machine runs another Node", n.Name)
	case n.machine.bootID() == n.BootID:
		w.violate(falseSuccession, "%s was %s as superseded after a boot, and its machine has not booted", n.Name, step)
	}
}
