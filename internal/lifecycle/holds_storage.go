package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// mayStillWrite says whether the evidence is too weak to let a second copy of the Node's pods at their data.
func (f *facts) mayStillWrite() bool {
	if f.presumed() {
		return true
	}
	if f.failsOver() && f.Status.FailedOverAt != nil {
		// The volumes have moved already.
		return false
	}
	// A provider's incident can cut many machines off, and hide them too, for longer than settleFor.
	return f.Status.Evidence == v1alpha1.EvidenceAbsent && f.itsMassFailure() != nil
}

func (f *facts) storage() hold {
	if !f.mayStillWrite() {
		return hold{}
	}
	doubt := "the machine is only presumed gone"
	if !f.presumed() {
		doubt = "the Node failed in a mass failure, in which a provider may be wrong about its machine"
	}
	if risk := f.storageAtRisk(); risk != "" {
		return because("%s, and it may still %s", doubt, risk)
	}
	if recorded := f.asExpected(v1alpha1.HoldStorage); f.Workload == nil && recorded.why != "" {
		return recorded
	}
	if f.Status.HadStorage {
		return because("%s, and the Node had volumes or stateful pods when it fell silent. "+
			"That they have been moved does not show that the machine is gone", doubt)
	}
	return hold{}
}

// storageAtRisk says what the machine may still be doing to data, and what an approval would mean for that. It is empty if nothing is known.
func (f *facts) storageAtRisk() string {
	workload := f.Workload
	switch {
	case workload != nil && len(workload.Attachments) > 0:
		return "write to " + text.List(slices.Concat(workload.Attachments, workload.LocalVolumes), 3) + ". " + f.whatApprovalDetaches()
	case f.Node.HasVolumes:
		return "write to its attached volumes. " + f.whatApprovalDetaches()
	case workload == nil:
		return ""
	case len(workload.LocalVolumes) > 0:
		return "write to " + text.List(workload.LocalVolumes, 3) +
			". After an approval, the pods of a local volume cannot start until you delete its claim, and with it the data"
	case len(workload.Stateful) > 0:
		return "run " + text.List(workload.Stateful, 3) + ", of which a second copy would start"
	}
	return ""
}

func (f *facts) whatApprovalDetaches() string {
	if f.failsOver() || f.mayTaint() {
		return "An approval detaches the volumes by force, so first make sure that the machine is off or gone"
	}
	// The Node is then deleted without the taint, which only a person who has seen the machine may set.
	return fmt.Sprintf("An approval does not detach volumes, so their pods wait six minutes or more. "+
		"To spare them that, make sure that the machine is off, and first run: kubectl taint node %s %s=nodeshutdown:NoExecute",
		f.Node.Name, corev1.TaintNodeOutOfService)
}
