package sim

import (
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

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

// excuse judges the deletion of a Node whose machine exists, after those looks that found no machine.
// The result is either the exception that allows the deletion, or an objection, which breaks liveLoss.
func (w *world) excuse(n *node, looks series) (exception, objection string) {
	last := looks.last()
	switch {
	case n.abandoned():
		return superseded, ""
	case last.retired:
		return retiredByHand, ""
	case n.isApproved(v1alpha1.HoldVerdictRefuted), n.isApproved(v1alpha1.HoldStaleProviderID):
		return approvedByHand, ""
	case last.byCloud && n.hasStaleID():
		return excuseStaleID(n)
	case last.byCloud && n.refuted:
		return "", "it has shown life since the cloud first called it gone"
	case !w.timeoutHasPassed(n, last):
		return "", "its time-out has not passed"
	}

	s := w.timesFor(n, looks)
	exception = usualException(n, last)
	hiddenFor := w.Now().Sub(latest(n.waitsFrom(), n.lastSeen))
	if n.inMassFailure && hiddenFor < s.settleFor {
		if !n.isApproved(v1alpha1.HoldMassFailure) {
			return "", fmt.Sprintf("it is in a mass failure, and has been hidden for only %s", hiddenFor)
		}
		exception = approvedByHand
	}
	if other := w.hiddenReadyNode(n, looks); other != nil {
		if !n.isApproved(v1alpha1.HoldSourceBlind) {
			return "", "the cloud hid the Ready Node " + other.Name + " too"
		}
		exception = approvedByHand
	}
	return applyWitnessRule(n, s, looks, exception)
}

// excuseStaleID judges the deletion of a Node that another machine has taken over, under the providerID of the first.
func excuseStaleID(n *node) (exception, objection string) {
	if n.SystemUUID != n.machine.uuid {
		// The kubelet renewed the Lease, but never posted a status, so nothing ties the Node to the machine.
		return staleAndUnlisted, ""
	}
	if n.unlisted {
		return staleAndUnlisted, ""
	}
	return "", "its providerID is out of date, and the cloud lists the machine"
}

// timeoutHasPassed says whether a source that only knows who is there now has waited long enough. A cloud has no time-out.
func (w *world) timeoutHasPassed(n *node, last look) bool {
	if w.policies[n.pool].sources.hasLease() && !last.off {
		return w.Now().Sub(n.waitsFrom()) >= silentFor
	}
	if last.byCloud || last.off {
		return true
	}
	return last.at.Sub(n.looks[0].at) >= absentFor
}

// usualException names the loss of a Node for which no hold had to be lifted.
func usualException(n *node, last look) string {
	switch {
	case last.off:
		return poweredOff
	case last.reply == doubtfulRefusal:
		return refusedInDoubt
	case last.reply == clearReply:
		return approvedByHand
	case !last.byCloud:
		return timedOut
	case n.inMassFailure:
		return hiddenForSettle
	}
	return hiddenForWindow
}

// hiddenReadyNode returns a Ready Node of the same pool from which a survey must have learnt that the cloud is blind, or nil.
func (w *world) hiddenReadyNode(n *node, looks series) *node {
	const maxSurveyAge = 10 * time.Minute
	last := looks.last()
	if !last.byCloud {
		return nil
	}
	// The survey that vouches for a source is no older than the first check, nor than maxSurveyAge.
	surveyedAt := latest(looks[0].at, last.at.Add(-maxSurveyAge-slowCall))
	askedByID := last.remembered || n.nativeID() != ""
	return find(w.etcd.nodes, func(other *node) bool {
		missedSince := other.missedByKeysSince
		if askedByID {
			missedSince = other.missedSince
		}
		return other.pool == n.pool && !missedSince.IsZero() && missedSince.Before(surveyedAt)
	})
}

// applyWitnessRule judges a deletion that the given exception covers so far. A miss counts only while the source finds a Ready Node.
func applyWitnessRule(n *node, s settings, looks series, soFar string) (exception, objection string) {
	if s.optionalWitness && soFar != poweredOff && soFar != timedOut && soFar != refusedInDoubt {
		return witnessWaived, ""
	}

	var unwitnessed []look
	for _, l := range looks {
		isInWindow := looks.last().at.Sub(l.at) < s.window
		if l.unwitnessed && isInWindow {
			unwitnessed = append(unwitnessed, l)
		}
	}
	if len(unwitnessed) == 0 {
		return soFar, ""
	}

	// A machine is its own witness if the credential that misses the machine has found it before.
	wasOwnWitness := !slices.ContainsFunc(unwitnessed, func(l look) bool { return !l.ownWitness })
	switch {
	case wasOwnWitness && soFar == poweredOff:
		return poweredOff, ""
	case wasOwnWitness:
		return ownWitness, ""
	case s.optionalWitness:
		return soFar, ""
	case n.isApproved(v1alpha1.HoldUnwitnessed):
		return approvedByHand, ""
	}
	return "", "the source showed no Ready Node either"
}
