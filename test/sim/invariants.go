package sim

import "fmt"

// invariant names what must hold.
type invariant string

const (
	leaseRenews     invariant = "no Node is drained or deleted while its Lease renews"
	held            invariant = "no Node is drained or deleted while it is opted out or held"
	tooFewLooks     invariant = "no Node is deleted with fewer than N verdicts across the window"
	liveLoss        invariant = "no existing machine loses its Node, but for the allowed exceptions"
	deadStays       invariant = "once the faults stop, each dead Node is deleted, or kept for a true reason"
	markStays       invariant = "once the faults stop, none of our marks stays on a live Node"
	outOfOrder      invariant = "a drain is in the record for as long as it is on the Node, and the Lease is read last"
	wrongMachine    invariant = "a Node is never looked for as a machine that is not its own"
	taintsRunning   invariant = "the out-of-service taint never lands on a running machine that a source has shown"
	failover        invariant = "a machine that is off under Failover keeps its Node, which is tainted only straight after a direct read"
	retiredAlive    invariant = "a retirement never overrules a source that sees the machine run"
	reachableLoss   invariant = "a host that answers the probe never loses its Node to a time-out, unless a person approves"
	poweredLoss     invariant = "no Node goes while its BMC says On or Off, unless it is superseded or retired, or the policy deletes stopped machines"
	falseSuccession invariant = "a Node counts as superseded after a boot only if its machine has booted, and is then never tainted"
	busyLoop        invariant = "the operator comes to rest"

	nodeComesBack    invariant = "a running kubelet gets its Node back within a minute, unless its policy or a stated refusal says otherwise"
	getsBack         invariant = "the same installation gets back the labels, taints and cordon of its Node"
	strangerInherits invariant = "a new installation gets no label or taint of an old Node"
	meantDelete      invariant = "no delete is undone that a person may have meant, or against the policy"
	sharedCIDR       invariant = "no Node is restored with another's pod CIDR"
	leaseIsKept      invariant = "a Node's Lease passes to its record before the delete, unless the machine is shown destroyed"
	leaseStays       invariant = "a Node that exists has its Lease to itself once the faults stop, and no kept Lease outlives its record"
)

// These are about local claims. The conditions hold at the first delete of a pod's claims, as the others follow whatever has changed.
const (
	claimOfLiveMachine invariant = "no claim is deleted while its machine exists, unless a person retired the Node or the cloud lied through both checks"
	claimsTogether     invariant = "a pod never ends with some of its local claims deleted and others kept"
	retainedFirst      invariant = "no volume is under Delete when its claim goes"
	volumesStay        invariant = "no volume is deleted by the operator, or because of it"
	claimsGo           invariant = "once the faults stop, a replica for which every condition holds has its claims deleted"

	claimsOnEvidence    invariant = "claims go only if the operator has drained their Node on hard evidence or a retirement"
	claimsOfMassFailure invariant = "no claim goes whose Node failed in a mass failure"
	claimsInMassFailure invariant = "no claim goes while the cluster is in a mass failure"
	claimsOfReturned    invariant = "no claim goes once its Node or a namesake is back"
	claimsOfRenewed     invariant = "no claim goes once its Node's Lease has been renewed"
	claimsWait          invariant = "no claim goes within a grace window of its Node"
	claimsChecked       invariant = "claims go only straight after a last, direct check that misses the machine"
	claimsUndoubted     invariant = "no claim goes on a last check that has no witness"
	claimsListed        invariant = "only claims of a class that an active policy lists go"
	claimsMadeAgain     invariant = "only claims that a StatefulSet makes again go"
	claimsPinned        invariant = "only claims whose volume can fit no other Node go"
	claimsRecorded      invariant = "no claim goes that was made anew after its Node had gone"
	lastCopyStays       invariant = "claims go only while another replica is Ready"
	oneReplicaAtATime   invariant = "the claims of a set go one replica at a time"
)

type violation struct {
	invariant invariant
	detail    string
}

// violate ends the play. Only the first violation is kept.
func (w *world) violate(broken invariant, format string, args ...any) {
	if w.violation != nil || w.ignores(broken) {
		return
	}
	w.violation = &violation{broken, fmt.Sprintf(format, args...)}
	w.narrate("VIOLATION: %s", w.violation.detail)
}

// ignores says whether the play goes on past a breach of that invariant. A busy loop always ends the play, as nothing else would.
func (w *world) ignores(broken invariant) bool {
	return w.only != "" && broken != w.only && broken != busyLoop
}
