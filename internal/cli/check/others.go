package check

import (
	"context"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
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
	foundSigns := len(c.report.Findings) > findingsBefore
	if others.Partial {
		note(Skipped, "You may not list all of the events in default, the Leases in kube-system and the admission policies' bindings, "+
			"where a cloud controller manager and the shields show.")
	} else if !foundSigns {
		note(OK, "There is no sign of another controller that deletes Nodes.")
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
