package sim

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file plays the deletion of a Node, by anyone.

// deleter is who deletes a Node.
type deleter uint8

const (
	person deleter = iota
	// carefulPerson cordons the Node first, as kubectl drain does.
	carefulPerson
	// cloudController announces its delete in an event.
	cloudController
	theOperator
)

var deleterNames = [...]string{
	person:          "a person",
	carefulPerson:   "a person, after a cordon",
	cloudController: "a cloud controller",
	theOperator:     "the operator",
}

func (d deleter) String() string { return deleterNames[d] }

const (
	// timeToRecord is how long an operator needs to store a delete that it has heard of, with the event that may follow.
	timeToRecord = 10 * time.Second
	// lateAnnouncement is how long after its delete a cloud controller's event arrives, if it does not come first.
	lateAnnouncement = 3 * time.Second
)

// departure is the truth about the deletion of a Node.
type departure struct {
	// node is the Node as it last was.
	*node
	by deleter
	at time.Time
	// phase and evidence are those of the Node's record at that time.
	phase    v1alpha1.Phase
	evidence v1alpha1.Evidence
	grounds  grounds
	// unseen is true if no operator ran from the deletion until recordedBy, or if its watch did not show the deletion in time.
	unseen     bool
	recordedBy time.Time
}

// wasUsedBy says whether the Node was that of the machine's installation. The second test is for a restore of etcd, which rolls usedBy back.
func (d *departure) wasUsedBy(m *machine) bool {
	return d.usedBy == m.installation || (d.UID == m.lastNode && !m.mayRegister)
}

func (w *world) remove(n *node, by deleter) {
	w.narrate("%s is deleted by %s", n.Name, by)
	w.etcd.nodes = without(w.etcd.nodes, n)
	w.removed[n.UID] = n
	n.deletedByOperator = by == theOperator

	// The event of a deletion holds the whole Node, even of a Ready one.
	last := *n.Node
	last.Manifest = manifest(n)
	w.publish(&last, nil)
	w.noteDeparture(n, by)
	w.collectGarbage(n.Name)
	if m := w.kubeletOf(n.Name); m != nil {
		w.followKubelet(m)
	}
}

func (w *world) noteDeparture(n *node, by deleter) {
	d := departure{node: n, by: by, at: w.Now(), grounds: w.groundsFor(n), unseen: w.operator == nil}
	if w.operator != nil {
		d.recordedBy = w.operator.watchedTill.Add(timeToRecord)
		// An announcement that is a minute old may be of an earlier delete, which a shield has refused.
		d.unseen = n.IsReady() && w.operator.watchedTill.Sub(d.at) > time.Minute
	}
	if r := w.etcd.record(n.UID); r != nil {
		d.phase = r.Status.Phase
		d.evidence = r.Status.Evidence
	}
	w.etcd.departures = append(w.etcd.departures, d)
}

// loseUnrecordedDepartures notes that what the operator has yet to store is lost.
func (e *etcd) loseUnrecordedDepartures(now time.Time) {
	for i := range e.departures {
		if !now.After(e.departures[i].recordedBy) {
			e.departures[i].unseen = true
		}
	}
}

// noteReadAheadOfWatch notes a deletion that the operator learns of by a read, which does not show the Node as it last was.
func (o *operator) noteReadAheadOfWatch(name string) {
	cached := o.Node(name)
	if cached != nil && o.etcd.node(cached.UID) == nil {
		o.etcd.departureOf(cached.UID).unseen = true
	}
}

// deleteAs has someone other than the operator delete the Node.
func (w *world) deleteAs(by deleter, n *node) {
	// A cloud controller passes over Ready Nodes, but it goes by a cache.
	longReady := n.IsReady() && w.Now().Sub(n.Since) > time.Minute
	if by == cloudController && longReady {
		by = person
	}
	if by == carefulPerson {
		w.cordonByHand(n)
	}
	if by == cloudController {
		w.announceDeletion(n)
	}
	w.remove(n, by)
}

func (w *world) cordonByHand(n *node) {
	w.edit(n, func(summary *nodes.Node) { summary.Cordoned = true })
}

func (w *world) announceDeletion(n *node) {
	announcement := nodeEvent{name: n.Name, announces: n.UID, at: w.Now()}
	takes := choose(w.serial%3 == 0, lateAnnouncement, 0)
	w.After(takes, func() { w.recordEvent(announcement) })
}
