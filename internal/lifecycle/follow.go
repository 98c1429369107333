package lifecycle

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// lookEvery is the time, in grace windows, between the rounds in which deleted Nodes' machines are looked for. That is an hour by default.
const lookEvery = 12

// lookForMachine asks the sources once after a delete. A machine that runs with no kubelet is reported,
// but raises no alarm and gets no Node: its agent may have been removed on purpose.
func (s *step) lookForMachine() {
	if s.Policy == nil || s.Departed == nil || !s.Findable {
		return
	}
	if s.Answer != nil {
		if s.Answer.Returned && !s.hasReturned() {
			s.reportMachineWithoutKubelet()
		}
		return
	}
	// All deletes of one period share a round, and a list that has been made since will do.
	period := lookEvery * s.Policy.GraceWindow
	earliestLook := timeOf(s.Status.DeletedAt).Add(s.Policy.GraceWindow)
	due := earliestLook.Truncate(period).Add(period)
	hasLooked := !s.AskedAt.Before(due)
	if hasLooked || s.Now.Sub(due) > period {
		return
	}
	if s.isTimeToAsk(due) {
		s.decision.Ask = &existence.Question{Node: s.Departed, Prior: s.Status.Sources, Deleted: true, ListedSince: earliestLook}
	}
}

func (s *step) reportMachineWithoutKubelet() {
	advice := "No kubelet renews its Lease, so the Node stays deleted. If the machine is to be a Node again, start its kubelet."
	if s.KeptLease == nil {
		advice = "Its Lease was not kept, so it is not known whether its kubelet runs. If it does, run: kubectl node-cleanup restore " + s.Departed.Name
	}
	s.Status.Reason = v1alpha1.ReasonMachineRunning
	s.Status.Message = "The Node is deleted, and its machine runs. " + quote(existence.Decisive(s.Answer.Sources)) + " " + advice
}
