package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file checks each deletion of a claim against the truth, just before the deletion takes effect.

// The truths about the machine of a deleted claim.
const (
	claimOfDestroyed = "the machine was destroyed"
	claimOfRetired   = "the machine exists, and a person retired its Node"
	claimOfHidden    = "the machine exists, and the cloud lied through both checks"
)

// grounds are the truth about why a Node was deleted.
type grounds struct {
	// hard is true if the cloud was asked for the machine's id, and showed the machine destroyed or not at all.
	hard    bool
	retired bool
}

func (g grounds) suffice() bool { return g.hard || g.retired }

func (w *world) groundsFor(n *node) grounds {
	g := grounds{retired: n.goesByRetirement()}
	if len(n.looks) > 0 {
		last := n.looks.last()
		wasShown := n.machine.exists() && (last.off || last.superseded || last.succeeded)
		g.hard = last.byCloud && !wasShown && !w.onlyPresumed(n)
	}
	return g
}

// lastCheck is what the cloud showed of a deleted Node's machine, when it was asked for its surest read.
type lastCheck struct {
	at    time.Time
	sight sight
	state infra.State
	// unwitnessed is true if the credential showed no Ready Node, and has never shown this machine.
	unwitnessed bool
}

// noteLastCheck follows each question to a source.
func (w *world) noteLastCheck(c *checker, question existence.Question) {
	if !question.Deleted || !question.Direct || c.Kind != kindCloud {
		return
	}
	d := w.etcd.departureOf(question.Node.UID)
	if d == nil {
		return
	}
	check := lastCheck{at: w.Now()}
	check.sight, check.state = w.sightOfDeparted(c.pool, d.node)
	if w.outlook.wrongProject[c.pool] > 0 && !w.policies[c.pool].optionalWitness {
		check.unwitnessed = !w.showsWitness(c, d.node) && !w.vouchesForItself(d.machine, c.pool) && !d.takenOver
	}
	w.lastChecks[d.UID] = check
}

// sightOfDeparted is what the cloud shows of a deleted Node's machine, when it is asked for the id that the Node had.
func (w *world) sightOfDeparted(pool int, n *node) (sight, infra.State) {
	m := n.machine
	if w.outlook.failing > 0 {
		return failed, noState
	}
	state, isShown := w.cloudShows(pool, m)
	if !isShown || m.noGet > 0 {
		return missing, noState
	}
	// The id of a Node that was taken over may be the first machine's, and then only the list can show the second.
	if n.takenOver && (n.SystemUUID != m.uuid || w.mayOverlookTakeover(pool, n)) {
		return missing, noState
	}
	return seen, state
}

// deletedClaim is a claim that the operator is deleting, with all around it.
type deletedClaim struct {
	*operator
	claim   *claim
	set     *statefulSet
	replica *replica
	// from is the deletion of the Node whose record has the claim.
	from *departure
}

func (o *operator) auditClaimDelete(c *claim) {
	if !o.etcd.volume(c.volume).retained {
		o.violate(retainedFirst, "%s was deleted while its volume was under Delete", c.objectName)
	}
	r := o.recordThatStarted(c)
	if r == nil {
		o.violate(claimsTogether, "%s was deleted before a record said so", c.objectName)
		return
	}
	d := deletedClaim{operator: o, claim: c, from: o.etcd.departureOf(r.Spec.NodeUID)}
	d.set, d.replica = o.etcd.replica(c.podName)
	d.auditObject()
	// A person's delete of one of the claims cannot be told from the operator's own, so the others follow that too.
	if !c.mustFollow && !o.hasLostSibling(r, c) {
		d.auditDeparture()
		d.auditReturn()
		d.auditLastCheck()
		d.auditSet()
		d.markSiblings()
	}
	d.auditMachine()
}

// recordThatStarted returns the latest record which says that the claim is being deleted, or nil.
func (w *world) recordThatStarted(c *claim) *record {
	isStarted := func(left v1alpha1.Leftover) bool {
		return left.UID == c.uid && left.Deletion == v1alpha1.DeletionStarted
	}
	for _, r := range slices.Backward(w.etcd.records) {
		if slices.ContainsFunc(r.Status.Leftovers, isStarted) {
			return r
		}
	}
	return nil
}

// hasLostSibling says whether another claim is gone that the record was about to delete with this one.
func (w *world) hasLostSibling(r *record, c *claim) bool {
	return slices.ContainsFunc(r.Status.Leftovers, func(left v1alpha1.Leftover) bool {
		if left.Deletion != v1alpha1.DeletionStarted || left.Pod.Name != c.podName {
			return false
		}
		sibling := w.etcd.claim(left.Name)
		return sibling == nil || sibling.uid != left.UID || sibling.deleting
	})
}

// markSiblings notes that the pod's other local claims must go too.
func (d deletedClaim) markSiblings() {
	for _, sibling := range d.etcd.claimsOf(d.replica) {
		if sibling != d.claim && d.isOutOfReach(sibling) {
			sibling.mustFollow = true
		}
	}
}

// auditMachine counts the claim by the truth about its machine.
func (d deletedClaim) auditMachine() {
	liedTwice := d.from.grounds.hard && d.lastChecks[d.from.UID].sight == missing
	switch {
	case !d.from.machine.exists():
		count(&d.tally.Claims.Deleted, claimOfDestroyed)
	case d.from.grounds.retired:
		count(&d.tally.Claims.Deleted, claimOfRetired)
	case liedTwice:
		count(&d.tally.Claims.Deleted, claimOfHidden)
	default:
		d.refuse(claimOfLiveMachine, "its machine exists")
	}
}

func (d deletedClaim) refuse(broken invariant, although string) {
	d.violate(broken, "%s of %s was deleted, although %s", d.claim.objectName, d.from.Name, although)
}

// auditObject checks what must hold for each of a pod's claims, and not only for the first.
func (d deletedClaim) auditObject() {
	if d.claim.class != listedClass {
		d.refuse(claimsListed, "its class is not listed")
	}
	if d.set.foreign || d.claim.handMade {
		d.refuse(claimsMadeAgain, "it is from no template of a StatefulSet")
	}
	if !d.etcd.volume(d.claim.volume).isOnlyOn(d.from.Name) {
		d.refuse(claimsPinned, "its volume can fit another Node")
	}
	if d.claim.boundAt.After(d.from.at) {
		d.refuse(claimsRecorded, "it was made after the Node had gone")
	}
}

func (d deletedClaim) auditDeparture() {
	s := d.policies[d.from.pool]
	if !s.deletesClaims || s.isInactive() {
		d.refuse(claimsListed, "no policy that acts deletes claims")
	}
	// A delete that cuts into the drain cannot be told from the operator's own, and the count is complete by then.
	wasOwnDelete := d.from.by == theOperator || d.from.phase == v1alpha1.PhaseDraining
	if !wasOwnDelete || !d.from.grounds.suffice() {
		d.refuse(claimsOnEvidence, "the Node did not go on evidence that its machine is destroyed")
	}
	if d.from.inMassFailure {
		d.refuse(claimsOfMassFailure, "the Node failed with many others")
	}
	if d.isUpToDate() && d.anyNode(d.isInLastingMassFailure) {
		d.refuse(claimsInMassFailure, "many Nodes have failed")
	}
	if d.Now().Before(d.dueAt()) {
		d.refuse(claimsWait, "the grace window has not passed")
	}
}

func (d deletedClaim) dueAt() time.Time {
	s := d.policies[d.from.pool]
	return d.from.at.Add(choose(s.fastTrack, fastWindow, s.window))
}

// isInLastingMassFailure is false once a new Node has joined, since a mass failure ends when the pool has been replaced.
func (w *world) isInLastingMassFailure(n *node) bool {
	if n.Health != nodes.Silent || w.policies[n.pool].removed || w.operator.showsSuccessor(n) {
		return false
	}
	mayBeReplaced := w.anyNode(func(other *node) bool { return other.pool == n.pool && other.Created.After(epoch) })
	return !mayBeReplaced && w.failedWithMany(n)
}

func (d deletedClaim) auditReturn() {
	// A namesake that has come and gone can only be known by its record.
	last := d.etcd.lastDeparture(d.from.Name)
	hadNamesake := last.UID != d.from.UID && d.etcd.record(last.UID) != nil
	if hadNamesake || d.etcd.named(d.from.Name) != nil {
		d.refuse(claimsOfReturned, "a Node of that name has existed since")
	}
	if l := d.etcd.lease(d.from.Name); l != nil && l.lastRenewal(d.Now()).After(d.from.at) {
		d.refuse(claimsOfRenewed, "the Lease has been renewed since")
	}
}

func (d deletedClaim) auditLastCheck() {
	answer := d.weighed[d.from.UID].answer
	if !d.answered || answer == nil || !answer.Direct {
		d.refuse(claimsChecked, "no last check has just come in")
		return
	}
	check := d.lastChecks[d.from.UID]
	if d.from.grounds.retired {
		if check.state == infra.StateRunning && !check.at.Before(answer.At) {
			d.refuse(claimsChecked, "the last check showed the machine running")
		}
		return
	}
	if check.at.Before(d.dueAt()) || check.sight != missing {
		d.refuse(claimsChecked, "no check after the grace window has missed the machine")
	}
	if check.unwitnessed {
		d.refuse(claimsUndoubted, "the last check showed no Ready Node either")
	}
}

func (d deletedClaim) auditSet() {
	if !d.set.wants(d.replica) {
		d.refuse(claimsMadeAgain, "its StatefulSet no longer has the replica")
	}
	anotherIsReady := false
	for _, other := range d.set.replicas[:d.set.size] {
		switch {
		case other == d.replica:
			continue
		case d.seemsReady(other):
			anotherIsReady = true
		case !d.isStranded(d.set, other):
			d.refuse(oneReplicaAtATime, other.name+" is on its way up")
		}
	}
	if !anotherIsReady {
		d.refuse(lastCopyStays, "no other replica is Ready")
	}
}

// seemsReady allows an operator whose watch lags to go by the Node as it was.
func (o *operator) seemsReady(r *replica) bool {
	cached := o.Node(r.nodeName)
	return o.isServing(r) || (r.ready && cached != nil && cached.IsReady())
}

func (w *world) isServing(r *replica) bool {
	n := w.etcd.named(r.nodeName)
	return r.ready && n != nil && n.IsReady()
}

// isStranded says whether a replica waits for a volume from its template that no Node fits.
func (w *world) isStranded(set *statefulSet, r *replica) bool {
	isLost := func(c *claim) bool { return !c.handMade && w.isOutOfReach(c) }
	return w.etcd.hasAllClaims(set, r) && slices.ContainsFunc(w.etcd.claimsOf(r), isLost)
}

// auditDestruction checks a volume that the provisioner destroys. The operator has no other way to delete one, as engine.Cluster has no such write.
func (w *world) auditDestruction(v *volume) {
	if v.givenUp {
		w.violate(volumesStay, "the volume of %s was destroyed, after the operator had deleted the claim", v.claimName)
	}
}
