package check

import (
	"context"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkOtherControllers(ctx context.Context) error {
	c.Progress("Looking for other controllers that delete Nodes")
	others, err := c.Others(ctx)
	if err != nil {
		return err
	}
	note := c.report.about("Other controllers")
	findingsBefore := len(c.report.Findings)
	signsOfOthers(note, c.records, others)
	c.noteNodesThatNobodyDeletes(note, others)
	noteKarpenter(note, c.nodes, others)
	foundSigns := len(c.report.Findings) > findingsBefore
	if others.Partial {
		note(Skipped, "You may not list all of the Deployments, the DaemonSets, the events in default, the Leases in kube-system and "+
			"the admission policies' bindings, where a cloud controller manager and the shields show.")
	} else if !foundSigns {
		note(OK, "No workload, Lease or event shows another controller that deletes Nodes. One that runs outside the cluster may not show.")
	}
	return nil
}

func signsOfOthers(note noter, records []v1alpha1.NodeCleanup, others kube.Others) {
	var removed []string
	for _, record := range records {
		status := &record.Status
		wasWatched := status.NotReadySince != nil && status.Policy != ""
		if status.DeletedByOther && wasWatched {
			removed = append(removed, record.Spec.NodeName)
		}
	}
	if len(removed) > 0 {
		note(Warning, "Someone else deleted %s while NotReady. If that was no person, the API server's audit log names the controller.",
			text.List(removed, 5))
	}
	if warning := others.Warning(); warning != "" {
		note(Warning, "%s", warning)
	}
	for _, shield := range others.Shields {
		note(OK, "The shield %s is on.", shield)
	}
}

// noteKarpenter warns of Nodes whose delete the shield would refuse to Karpenter, which removes Nodes without being asked.
func noteKarpenter(note noter, cluster []*nodes.Node, others kube.Others) {
	if !slices.Contains(others.Shields, kube.ShieldOptedOut) {
		return
	}
	var names []string
	for _, node := range cluster {
		managers, _ := node.Markers.Managers()
		if strings.Contains(managers, "Karpenter") && isShielded(node.OptOut) {
			names = append(names, node.Name)
		}
	}
	if len(names) > 0 {
		note(Warning, "The shield keeps Karpenter from removing %s, for an opt-out. Once Karpenter tries, each such Node uses up a place "+
			"in its pool's disruption budget, which can stop consolidation and drift for the whole pool. Remove the opt-out as soon as you can.",
			text.List(names, 5))
	}
}

// isShielded does not look at the time, since the shield has no clock.
func isShielded(optOut nodes.OptOut) bool {
	return optOut.Always || !optOut.Until.IsZero() || optOut.Unreadable != ""
}
