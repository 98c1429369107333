package lifecycle

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// meetNamesake settles what the Node that now has a deleted Node's name is. That is done once,
// so a kubelet gains nothing by changing its nodeInfo later, and a label that a person then removes stays removed.
func (s *step) meetNamesake() {
	wasRestored := s.Record != nil && s.Namesake.RestoredFrom == s.Record.Name
	if !wasRestored && s.Status.Undo == "" {
		return
	}
	if s.RecordIsPartial {
		s.need(NeedRecord)
		return
	}
	switch {
	case wasRestored:
		s.noteRestore()
	case s.HasSuccessor || s.Departed == nil:
		s.stopWaiting()
	case s.Namesake.Health == nodes.NeverReported && s.Namesake.SystemUUID == "":
		// Someone has created the Node ahead of its kubelet, which has yet to say what machine it is on.
		return
	case s.Namesake.IsSameInstallation(s.Departed):
		s.welcomeBack()
	case s.hasReturned():
		s.Status.Undo = ""
		s.Status.Reason = v1alpha1.ReasonRejoined
		s.Status.Message = "A kubelet ran on after the Node's deletion, and a Node of that name has registered since. " +
			"Its systemUUID and machineID do not show it to be the same installation, so it was given nothing of the old Node's."
	default:
		s.stopWaiting()
	}
}

func (s *step) noteRestore() {
	// A person can also restore the Node of a machine that is gone, which refutes nothing.
	if s.Status.ReturnedAt != nil {
		s.decision.Refuted = refutedKeys(s.Status, s.Namesake)
	}
	MarkRestored(s.Status, s.Now)
}

// welcomeBack handles a deleted Node's machine that has registered again, as it does when it boots.
func (s *step) welcomeBack() {
	if s.mayRestore() && s.GivenBack == nil {
		s.decision.Action = ActionGiveBack
		return
	}
	s.decision.Refuted = refutedKeys(s.Status, s.Namesake)
	s.Status.Undo = ""
	// A policy that deletes the Nodes of stopped machines expects them back.
	if s.Status.DeletedByOther || s.decisive().Outcome != existence.PoweredOff {
		s.noteReturn()
	}
	if s.GivenBack != nil {
		MarkRejoined(s.Status, s.GivenBack.Items)
		return
	}
	s.Status.Reason = v1alpha1.ReasonRejoined
	s.Status.Message = rejoined + " It lacks the labels, annotations and taints that it had been given. " +
		"To give them back, run: kubectl node-cleanup restore " + s.Namesake.Name
}

const rejoined = "The deleted Node's machine is back, and has registered again."

// MarkRejoined records what a machine that has registered again was given back.
func MarkRejoined(status *v1alpha1.NodeCleanupStatus, given []string) {
	status.Reason = v1alpha1.ReasonRejoined
	status.Message = rejoined + " " + DescribeGivenBack(given)
}

// DescribeGivenBack words the outcome of a nodes.GiveBack.
func DescribeGivenBack(given []string) string {
	if len(given) == 0 {
		return "It lacked nothing that its Node had."
	}
	return "It was given back " + text.List(given, 8) + "."
}
