package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// ReasonDeletingNode is the event that the cloud node lifecycle controller records before each delete.
const ReasonDeletingNode = "DeletingNode"

// The names of the shields' admission policies and of their bindings.
const (
	ShieldOptedOut         = "node-cleanup-shield"
	ShieldCloudControllers = "node-cleanup-shield-cloud-controllers"
)

// Deleter implements engine.Reader. It is only a hint, so a failure is as good as no event.
func (c *Client) Deleter(ctx context.Context, name string) (deleter string) {
	events, _ := c.NodeEvents(ctx, "involvedObject.name", name)
	for _, event := range events {
		if event.Reason == ReasonDeletingNode {
			deleter = cmp.Or(event.ReportingController, event.Source.Component)
		}
	}
	return deleter
}

// Others is what shows of other controllers that delete Nodes, and of the shields against them.
type Others struct {
	// Announced names the Nodes that a cloud controller has set out to delete, and Leases are those that such controllers hold in kube-system.
	Announced, Leases []string
	// Shields names those that are bound, and deny.
	Shields []string
	// Partial is true if the user may not read all of that.
	Partial bool
}

// Others looks for them.
func (c *Client) Others(ctx context.Context) (o Others, _ error) {
	events, eventsErr := c.NodeEvents(ctx, "reason", ReasonDeletingNode)
	for _, event := range events {
		if !slices.Contains(o.Announced, event.InvolvedObject.Name) {
			o.Announced = append(o.Announced, event.InvolvedObject.Name)
		}
	}
	leasesErr := Each(ctx, c.Clientset.CoordinationV1().Leases(metav1.NamespaceSystem).List, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
		if strings.Contains(lease.Name, "cloud-controller-manager") && nodes.LeaseFrom(lease).Recent(time.Now()) {
			o.Leases = append(o.Leases, lease.Name)
		}
	})
	bindings := c.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	shieldsErr := Each(ctx, bindings.List, metav1.ListOptions{}, func(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
		for _, shield := range []string{ShieldOptedOut, ShieldCloudControllers} {
			// An overlay may have added a prefix.
			if strings.HasSuffix(binding.Spec.PolicyName, shield) && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
				o.Shields = append(o.Shields, shield)
			}
		}
	})
	for _, err := range []error{eventsErr, leasesErr, shieldsErr} {
		if o.Partial = o.Partial || err != nil; err != nil && !apierrors.IsForbidden(err) {
			return o, fmt.Errorf("looking for other controllers: %w", err)
		}
	}
	return o, nil
}

// Warning says that a cloud controller can delete Nodes, and how to stop it. It is empty if none shows, or if the shield refuses it.
func (o Others) Warning() string {
	sign := ""
	switch {
	case slices.Contains(o.Shields, ShieldCloudControllers):
		return ""
	case len(o.Announced) > 0:
		sign = "A cloud controller manager has deleted " + text.List(o.Announced, 5) + ", or tried to."
	case len(o.Leases) > 0:
		sign = "A cloud controller manager holds the Lease kube-system/" + o.Leases[0] + "."
	default:
		return ""
	}
	optOut := "and heeds no opt-out; to enforce opt-outs, use the component config/components/shield, or the chart value shield.optedOut."
	if slices.Contains(o.Shields, ShieldOptedOut) {
		optOut = "unless the Node is opted out."
	}
	return fmt.Sprintf("%s By default it deletes a Node on one answer, %s %s Or give it --controllers=*,-cloud-node-lifecycle.", sign, optOut, lifecycle.ShieldAdvice)
}
