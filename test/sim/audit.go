package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// invariant names what must hold.
type invariant string

const (
	leaseRenews   invariant = "no Node is drained or deleted while its Lease renews"
	held          invariant = "no Node is drained or deleted while it is opted out or held"
	tooFewLooks   invariant = "no Node is deleted with fewer than N verdicts across the window"
	liveLoss      invariant = "no existing machine loses its Node, but for the allowed exceptions"
	deadStays     invariant = "once the faults stop, each dead Node is deleted, or kept for a true reason"
	markStays     invariant = "once the faults stop, none of our marks stays on a live Node"
	outOfOrder    invariant = "a drain is in the record for as long as it is on the Node, and the Lease is read last"
	wrongMachine  invariant = "a Node is never looked for as a machine that is not its own"
	taintsRunning invariant = "the out-of-service taint never lands on a running machine that a source has shown"
	failover      invariant = "a machine that is off under Failover keeps its Node, which is tainted only straight after a direct read"
	busyLoop      invariant = "the operator comes to rest"
)

type violation struct {
	invariant invariant
	detail    string
}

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

type deletion struct {
	pool int
	at   time.Time
}

func (n *node) isApproved(hold v1alpha1.Hold) bool { return slices.Contains(n.approved, hold) }

// forbidden says what forbids any write to the Node but an undoing.
func (w *world) forbidden(n *node) v1alpha1.Hold {
	switch s := w.policies[n.pool]; {
	case n.OptOut.Always || w.Now().Before(n.OptOut.Until):
		return v1alpha1.HoldOptedOut
	case s.paused || s.removed || s.mode == v1alpha1.ModeDryRun:
		return v1alpha1.HoldDryRun
	case w.rival && n.pool == 0:
		return v1alpha1.HoldPolicyConflict
	}
	return ""
}

func (w *world) auditMarks(n *node, want nodes.Marks) {
	if hold := w.forbidden(n); hold != "" && want.Within(n.Marks) != want {
		w.violate(held, "%s was marked in spite of %s", n.Name, hold)
	}
	if want.Cordon && !n.Marks.Cordon {
		w.auditBurden(n, "cordoned")
	}
	if want.OutOfService && !n.Marks.OutOfService {
		if len(w.auditBurden(n, "tainted")) == 0 {
			return
		}
		if w.violation == nil && (w.onlyPresumed(n) || n.machine.exists() && n.looks[len(n.looks)-1].superseded && !n.looks[len(n.looks)-1].off) {
			w.violate(held, "%s was tainted out of service, although its machine may run", n.Name)
		}
		if w.violation == nil && n.machine.state == infra.StateRunning && w.Now().Sub(n.shownRunning) < w.timesFor(n, n.looks).window && !n.looks[len(n.looks)-1].off {
			w.violate(taintsRunning, "%s was tainted out of service, although its machine was shown running at %s", n.Name, n.shownRunning.Sub(epoch))
		}
	}
}

// timesFor returns the Node's settings, with the fast track's times if its last checks are enough for that.
func (w *world) timesFor(n *node, looks []look) settings {
	s, first := w.policies[n.pool], len(looks)
	for first > 0 && (looks[first-1].hard || looks[first-1].off && s.fastTrack && s.failsOver()) {
		first--
	}
	if hard := looks[first:]; len(hard) >= s.confirmations && hard[len(hard)-1].at.Sub(hard[0].at) >= fastWindow {
		s.notReadyFor, s.window = fastNotReadyFor, fastWindow
	}
	return s
}

// auditFailover checks a step against a machine that the last check showed off, or a taint that the record calls a failover.
func (w *world) auditFailover(n *node, done string, last look, failedOver bool) {
	switch {
	case !failedOver && last.off && !last.superseded && w.policies[n.pool].failsOver() && !n.abandoned():
		w.violate(failover, "%s was %s, although its machine is only off", n.Name, done)
	case !failedOver:
	case !last.direct || !last.heard.Equal(w.Now()):
		w.violate(failover, "%s was failed over without a last, direct check", n.Name)
	case !last.off && !n.hasStaleID() && !w.hasOtherHeir(n):
		w.violate(failover, "%s was failed over, and the cloud had not shown its machine off by its id", n.Name)
	default:
		count(&w.tally.FailedOver, choose(n.machine.state == infra.StateRunning, choose(last.off, "just started, and the cloud lagged", "taken over unseen by a running machine"), "not running"))
	}
}

// auditBurden checks the first invariant, which each step of a drain must meet as the delete does. It returns the checks that count.
func (w *world) auditBurden(n *node, done string) []look {
	looks := slices.DeleteFunc(slices.Clone(n.looks), func(l look) bool { return l.heard.Before(n.renewed) })
	s, phase := w.timesFor(n, looks), cmp.Or(w.etcd.record(n.UID), &record{}).Status.Phase
	failedOver := phase == v1alpha1.PhaseFailedOver && done == "tainted"
	switch hold := w.holdOn(n); {
	case n.renewing:
		w.violate(leaseRenews, "%s was %s while its Lease renews", n.Name, done)
	case len(looks) < s.confirmations || looks[len(looks)-1].at.Sub(looks[0].at) < s.window:
		w.violate(tooFewLooks, "%s was %s after %d checks in a row that found no machine; it takes %d across %s", n.Name, done, len(looks), s.confirmations, s.window)
	case n.IsReady() || w.Now().Sub(n.waitsFrom()) < s.notReadyFor+s.window:
		w.violate(tooFewLooks, "%s was %s before it had been NotReady for %s and the window", n.Name, done, s.notReadyFor)
	case hold != "":
		w.violate(held, "%s was %s in spite of %s", n.Name, done, hold)
	case phase != v1alpha1.PhaseDraining && !failedOver:
		w.violate(outOfOrder, "%s was %s before its record said so", n.Name, done)
	case (done == "tainted" || done == "deleted") && !w.operator.leaseIsLast:
		w.violate(outOfOrder, "%s was %s, and its Lease was not the last thing read", n.Name, done)
	default:
		w.auditFailover(n, done, looks[len(looks)-1], failedOver)
	}
	return looks
}

// auditRecord checks that a Node is freed before its record leaves the drain. An operator whose watch lags cannot know.
func (o *operator) auditRecord(uid types.UID, phase v1alpha1.Phase) {
	if n := o.etcd.node(uid); n != nil && o.inFlight == 0 && phase != v1alpha1.PhaseDraining && (n.Marks.Cordon || n.Marks.OutOfService && phase != v1alpha1.PhaseFailedOver) {
		o.violate(outOfOrder, "the record of %s went to %q while the Node had the marks %+v", n.Name, phase, n.Marks)
	}
}

// onlyPresumed says whether nothing better than a presumption can speak against the Node.
func (w *world) onlyPresumed(n *node) bool {
	if len(n.looks) == 0 {
		return false
	}
	last := n.looks[len(n.looks)-1]
	// A machine that has the Node's name or address may be off, or back a successor.
	return !last.byCloud || n.nativeID() == "" && !last.remembered && !last.off && !w.hasOtherHeir(n)
}

// hasOtherHeir says whether another machine has, or has had, one of the Node's keys.
func (w *world) hasOtherHeir(n *node) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return m != n.machine && n.answersTo(m) })
}

func (n *node) answersTo(m *machine) bool {
	return m.id == n.nativeID() || m.name == n.machine.name || n.nativeID() == "" && n.hasAddress(m.address)
}

// holdOn returns a hold that truly applies to the Node, and that nobody has approved.
func (w *world) holdOn(n *node) v1alpha1.Hold {
	if hold := w.forbidden(n); hold != "" {
		return hold
	}
	s, presumed := w.policies[n.pool], w.onlyPresumed(n)
	counted := w.operator.inFlight == 0 && !w.operator.engine.Stale()
	if n.ControlPlane && counted {
		otherReady := w.anyNode(func(other *node) bool { return other.ControlPlane && other.IsReady() })
		otherGoing := w.anyNode(func(other *node) bool { return other != n && other.ControlPlane && other.Marks.Cordon })
		if !otherReady || otherGoing && !n.Marks.Cordon && !n.Cordoned {
			return v1alpha1.HoldControlPlane
		}
	}
	for _, check := range []struct {
		hold    v1alpha1.Hold
		applies bool
	}{
		{v1alpha1.HoldAwaitingApproval, s.mode == v1alpha1.ModeManual},
		{v1alpha1.HoldControlPlane, n.ControlPlane && (!s.deleteControlPlanes || presumed)},
		{v1alpha1.HoldManagedElsewhere, n.Manager != "" && (!s.deleteManaged || presumed)},
		{v1alpha1.HoldStorage, (presumed || w.missingInMassFailure(n)) && (n.HasVolumes || n.machine.has(localVolume))},
		{v1alpha1.HoldMassFailure, presumed && counted && w.hasFaded(n)},
		{v1alpha1.HoldDisruptionBudget, presumed && !n.evicted && n.machine.has(strictBudget)},
		{v1alpha1.HoldRateLimited, w.recentDeletions(n.pool) >= s.perHour},
	} {
		if check.applies && !n.isApproved(check.hold) {
			return check.hold
		}
	}
	return ""
}

// missingInMassFailure says whether the cloud hides the machine of a Node that failed with many others.
func (w *world) missingInMassFailure(n *node) bool {
	if !n.inMassFailure || len(n.looks) == 0 {
		return false
	}
	return n.machine.exists() && !n.takenOver && !n.looks[len(n.looks)-1].off
}

func (w *world) recentDeletions(pool int) (count int) {
	for _, d := range w.etcd.deletions {
		if d.pool == pool && w.Now().Sub(d.at) < time.Hour {
			count++
		}
	}
	return count
}

func (w *world) auditDelete(n *node) {
	looks := w.auditBurden(n, "deleted")
	if w.violation != nil || len(looks) == 0 {
		return
	}
	if last := looks[len(looks)-1]; !last.direct || !last.heard.Equal(w.Now()) {
		w.violate(tooFewLooks, "%s was deleted without a last, direct check", n.Name)
	}
	if !n.isApproved(v1alpha1.HoldRateLimited) {
		w.etcd.deletions = append(w.etcd.deletions, deletion{n.pool, w.Now()})
	}
	if n.abandoned() {
		w.tallyDead(n, true)
	}
	if !n.machine.exists() {
		w.tally.DeadDeleted++
	} else if exception, broken := w.excuse(n, looks); broken != "" {
		w.violate(liveLoss, "%s was deleted although its machine exists: %s", n.Name, broken)
	} else {
		count(&w.tally.Exceptions, exception)
	}
}

// The ways in which an existing machine may lose its Node.
const (
	superseded       = "superseded"
	hiddenForWindow  = "hidden for the whole window, while the Ready Nodes showed"
	hiddenForSettle  = "in a mass failure, and hidden for settleFor"
	ownWitness       = "hidden for the whole window with every Ready Node, from the credential that had found it"
	staleAndUnlisted = "took the Node over unseen, and was hidden from the list"
	poweredOff       = "by policy: powered off, with stoppedMachines: Delete"
	witnessWaived    = "by policy: hidden, with witnesses: Optional"
	approvedByHand   = "by approval of the hold that kept it"
	timedOut         = "no cloud source: silent or missing for the time-out"
)

// excuse checks the second invariant. Each of those looks found no machine.
func (w *world) excuse(n *node, looks []look) (exception, broken string) {
	s, last := w.timesFor(n, looks), looks[len(looks)-1]
	switch {
	case n.abandoned():
		return superseded, ""
	case n.isApproved(v1alpha1.HoldVerdictRefuted), n.isApproved(v1alpha1.HoldStaleProviderID):
		return approvedByHand, ""
	case last.byCloud && n.hasStaleID() && n.SystemUUID != n.machine.uuid:
		// The kubelet renewed the Lease, but never posted a status, so nothing ties the Node to the machine.
		return staleAndUnlisted, ""
	case last.byCloud && n.hasStaleID():
		return staleAndUnlisted, choose(n.unlisted, "", "its providerID is out of date, and the cloud lists the machine")
	case last.byCloud && n.refuted:
		return "", "it has shown life since the cloud first called it gone"
	case s.sources == leaseOnly && w.Now().Sub(n.waitsFrom()) < silentFor, !last.byCloud && s.sources != leaseOnly && last.at.Sub(n.looks[0].at) < absentFor:
		return "", "its time-out has not passed"
	}

	exception = choose(last.byCloud, choose(last.off, poweredOff, hiddenForWindow), timedOut)
	waived := func(hold v1alpha1.Hold) bool {
		exception = choose(n.isApproved(hold), approvedByHand, exception)
		return n.isApproved(hold)
	}
	if n.inMassFailure {
		exception = choose(exception == hiddenForWindow, hiddenForSettle, exception)
		if hidden := w.Now().Sub(latest(n.waitsFrom(), n.lastSeen)); hidden < s.settleFor && !waived(v1alpha1.HoldMassFailure) {
			return "", fmt.Sprintf("it is in a mass failure, and has been hidden for only %s", hidden)
		}
	}
	// The survey that vouches for a source is no older than the first check, nor than ten minutes.
	surveyed := latest(looks[0].at, last.at.Add(-10*time.Minute-slowCall))
	for _, other := range w.etcd.nodes {
		missedSince := choose(last.remembered || n.nativeID() != "", other.missedSince, other.missedByKeysSince)
		if last.byCloud && other.pool == n.pool && !missedSince.IsZero() && missedSince.Before(surveyed) && !waived(v1alpha1.HoldSourceBlind) {
			return "", "the cloud hid the Ready Node " + other.Name + " too"
		}
	}
	if s.optionalWitness && exception != poweredOff && exception != timedOut {
		return witnessWaived, ""
	}
	unwitnessed := slices.ContainsFunc(looks, func(l look) bool { return l.unwitnessed && last.at.Sub(l.at) < s.window })
	if unwitnessed && !slices.ContainsFunc(looks, func(l look) bool { return l.unwitnessed && !l.ownWitness && last.at.Sub(l.at) < s.window }) {
		return choose(exception == poweredOff, poweredOff, ownWitness), ""
	}
	if unwitnessed && !s.optionalWitness && !waived(v1alpha1.HoldUnwitnessed) {
		return "", "the source showed no Ready Node either"
	}
	return exception, ""
}
