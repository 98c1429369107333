package sim

import (
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file says when the cluster itself shows that a silent Node's machine has booted under another Node.

// showsSuccessor says whether the operator may know of a Ready Node on the Node's machine.
func (o *operator) showsSuccessor(n *node) bool {
	if n.Health != nodes.Silent || n.machine.nodeName == n.Name {
		return false
	}
	isOnSameMachine := func(other *node) bool { return other != n && other.SystemUUID == n.SystemUUID }
	if o.isUpToDate() {
		return o.anyNode(func(other *node) bool { return isOnSameMachine(other) && other.IsReady() })
	}
	// The operator may not have noticed yet that the successor has failed, or is deleted.
	return o.anyNode(isOnSameMachine) || o.etcd.lastDepartureWith(func(d *departure) bool { return isOnSameMachine(d.node) }) != nil
}

// withSuccessor returns the check as one that has found the Node superseded, whatever the sources showed.
func (l look) withSuccessor(now time.Time) look {
	if l.sight == notAsked {
		l.at = now
	}
	l.sight = missing
	l.succeeded = true
	return l
}
