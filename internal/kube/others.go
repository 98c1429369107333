package kube

import (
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

// The names of the shields' admission policies and of their bindings.
const (
	ShieldOptedOut         = "node-cleanup-shield"
	ShieldCloudControllers = "node-cleanup-shield-cloud-controllers"
)

// Others is what shows of other controllers that delete Nodes, and of the shields against them.
type Others struct {
	// Announced names the Nodes that a cloud controller has set out to delete.
	Announced []string
	// Leases names the Leases that cloud controllers hold in kube-system.
	Leases []string
	// Shields names the shields that are bound, and deny.
	Shields []string
	// Partial is true if the user may not read all of that.
	Partial bool
}

// Others looks for other controllers that delete Nodes, and for the shields against them.
func (c *Client) Others(ctx context.Context) (Others, error) {
	announced, eventsErr := c.announcedDeletions(ctx)
	leases, leasesErr := c.cloudControllerLeases(ctx)
	shields, shieldsErr := c.boundShields(ctx)
	others := Others{Announced: announced, Leases: leases, Shields: shields}
	for _, err := range []error{eventsErr, leasesErr, shieldsErr} {
		if err == nil {
			continue
		}
		others.Partial = true
		if !apierrors.IsForbidden(err) {
			return others, fmt.Errorf("looking for other controllers: %w", err)
		}
	}
	return others, nil
}

func (c *Client) announcedDeletions(ctx context.Context) (nodeNames []string, _ error) {
	events, err := c.NodeEvents(ctx, "reason", ReasonDeletingNode)
	for _, event := range events {
		if !slices.Contains(nodeNames, event.InvolvedObject.Name) {
			nodeNames = append(nodeNames, event.InvolvedObject.Name)
		}
	}
	return nodeNames, err
}

func (c *Client) cloudControllerLeases(ctx context.Context) (names []string, _ error) {
	leases := c.Clientset.CoordinationV1().Leases(metav1.NamespaceSystem)
	err := Each(ctx, leases.List, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
		if strings.Contains(lease.Name, "cloud-controller-manager") && nodes.LeaseFrom(lease).Recent(time.Now()) {
			names = append(names, lease.Name)
		}
	})
	return names, err
}

func (c *Client) boundShields(ctx context.Context) (shields []string, _ error) {
	bindings := c.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	err := Each(ctx, bindings.List, metav1.ListOptions{}, func(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
		if !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
			return
		}
		for _, shield := range []string{ShieldOptedOut, ShieldCloudControllers} {
			// A kustomize overlay may have added a prefix to the name.
			if strings.HasSuffix(binding.Spec.PolicyName, shield) {
				shields = append(shields, shield)
			}
		}
	})
	return shields, err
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
	return fmt.Sprintf("%s By default it deletes a Node on one answer, %s %s Or give it --controllers=*,-cloud-node-lifecycle.",
		sign, optOut, lifecycle.ShieldAdvice)
}
