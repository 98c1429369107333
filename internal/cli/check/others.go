package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const switchOff = "To leave deletions to node-cleanup, give the cloud controller manager --controllers=*,-cloud-node-lifecycle."

func (c *checker) checkOtherControllers(ctx context.Context) error {
	c.Progress("Looking for other controllers that delete Nodes")
	// The cloud node lifecycle controller records this event before each delete.
	events, err := c.NodeEvents(ctx, "reason", "DeletingNode")
	var leases []coordinationv1.Lease
	err = errors.Join(err, kube.Each(ctx, c.Clientset.CoordinationV1().Leases(metav1.NamespaceSystem).List, metav1.ListOptions{},
		func(lease *coordinationv1.Lease) { leases = append(leases, *lease) }))
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("looking for other controllers: %w", err)
	}
	note, before := c.report.about("Other controllers"), len(c.report.Findings)
	signsOfOthers(note, c.records, events, leases, time.Now())
	if err != nil {
		note(Skipped, "You may not list both the events in default and the Leases in kube-system, where a cloud controller manager shows.")
	} else if len(c.report.Findings) == before {
		note(OK, "There is no sign of another controller that deletes Nodes.")
	}
	return nil
}

func signsOfOthers(note noter, records []v1alpha1.NodeCleanup, events []corev1.Event, leases []coordinationv1.Lease, now time.Time) {
	var removed, announced []string
	for _, record := range records {
		if record.Status.Reason == v1alpha1.ReasonDeletedByOther {
			note(Failed, "Someone else deleted %s, and its machine still runs. Find out who; to bring the Node back, run: kubectl node-cleanup restore %[1]s", record.Spec.NodeName)
		} else if record.Status.DeletedByOther {
			removed = append(removed, record.Spec.NodeName)
		}
	}
	if len(removed) > 0 {
		note(Warning, "Someone else deleted %s while NotReady. If that was no person, the API server's audit log names the controller.", text.List(removed, 5))
	}
	for _, event := range events {
		if !slices.Contains(announced, event.InvolvedObject.Name) {
			announced = append(announced, event.InvolvedObject.Name)
		}
	}
	if len(announced) > 0 {
		note(Warning, "A cloud controller manager has deleted %s. %s", text.List(announced, 5), switchOff)
		return
	}
	for _, lease := range leases {
		if strings.Contains(lease.Name, "cloud-controller-manager") && nodes.LeaseFrom(&lease).Recent(now) {
			note(Warning, "A cloud controller manager holds the Lease kube-system/%s. By default it deletes a Node on one answer, and heeds no opt-out. %s", lease.Name, switchOff)
		}
	}
}
