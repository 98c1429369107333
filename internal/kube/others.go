package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// The names of the shields' admission policies and of their bindings.
const (
	ShieldOptedOut         = "node-cleanup-shield"
	ShieldCloudControllers = "node-cleanup-shield-cloud-controllers"
)

// reasonDeletingNodeFailed is the event that the cloud node lifecycle controller records after a delete that was refused.
const reasonDeletingNodeFailed = "DeletingNodeFailed"

// Others is what shows of other controllers that delete Nodes, and of the shields against them.
type Others struct {
	// Announced names the Nodes that a cloud controller has set out to delete.
	Announced []string
	// PastShield names those of them that went while the shield against cloud controllers was bound, with no sign of a refusal.
	PastShield []string
	// Workloads names the cloud controllers that run with their node lifecycle controller on, as in "Deployment kube-system/ccm".
	Workloads []string
	// Leases names the Leases that cloud controllers hold in kube-system.
	Leases []string
	// Shields names the shields that are bound, and deny.
	Shields []string
	// Partial is true if the user may not read all of that.
	Partial bool
}

// Others looks for other controllers that delete Nodes, and for the shields against them.
func (c *Client) Others(ctx context.Context) (Others, error) {
	var others Others
	steps := []func(context.Context, *Others) error{c.findAnnouncements, c.findCloudControllers, c.findShields}
	for _, step := range steps {
		err := step(ctx, &others)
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

func (c *Client) findAnnouncements(ctx context.Context, others *Others) error {
	events, err := c.NodeEvents(ctx, "reason", ReasonDeletingNode)
	for _, event := range events {
		others.Announced = append(others.Announced, event.InvolvedObject.Name)
	}
	slices.Sort(others.Announced)
	others.Announced = slices.Compact(others.Announced)
	return err
}

func (c *Client) findShields(ctx context.Context, others *Others) error {
	var shieldedSince time.Time
	bindings := c.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	err := Each(ctx, bindings.List, metav1.ListOptions{}, func(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
		if !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
			return
		}
		// A kustomize overlay may have added a prefix or a suffix to the name. One shield's name is the start of the other's.
		if strings.Contains(binding.Spec.PolicyName, ShieldCloudControllers) {
			others.Shields = append(others.Shields, ShieldCloudControllers)
			shieldedSince = binding.CreationTimestamp.Time
		} else if strings.Contains(binding.Spec.PolicyName, ShieldOptedOut) {
			others.Shields = append(others.Shields, ShieldOptedOut)
		}
	})
	if err != nil || !slices.Contains(others.Shields, ShieldCloudControllers) {
		return err
	}
	others.PastShield, err = c.deletedUnrefused(ctx, shieldedSince)
	return err
}

// deletedUnrefused names the Nodes that a cloud controller announced to delete after that time, and that are gone although it reported no refusal.
func (c *Client) deletedUnrefused(ctx context.Context, since time.Time) (names []string, _ error) {
	announcements, err := c.NodeEvents(ctx, "reason", ReasonDeletingNode)
	if err != nil {
		return nil, err
	}
	refusals, err := c.NodeEvents(ctx, "reason", reasonDeletingNodeFailed)
	if err != nil {
		return nil, err
	}
	for i := range announcements {
		subject := announcements[i].InvolvedObject
		wasRefused := slices.ContainsFunc(refusals, func(refusal corev1.Event) bool { return refusal.InvolvedObject.UID == subject.UID })
		if wasRefused || !lastOccurrence(&announcements[i]).After(since) {
			continue
		}
		node, err := c.ReadNode(ctx, subject.Name)
		if err != nil {
			return nil, err
		}
		if node == nil || node.UID != subject.UID {
			names = append(names, subject.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Warning says that a cloud controller can delete Nodes, and how to stop it. It is empty if none shows, or if the shield refuses it.
func (o Others) Warning() string {
	sign := ""
	switch {
	case len(o.PastShield) > 0:
		return "A cloud controller manager has deleted " + text.List(o.PastShield, 5) + " although the shield is on, so the shield does not know its user. " +
			"The API server's audit log names that user. Add it to the chart value shield.extraUsers, or to the shield's variable extraUsers."
	case slices.Contains(o.Shields, ShieldCloudControllers):
		return ""
	case len(o.Announced) > 0:
		sign = "A cloud controller manager has deleted " + text.List(o.Announced, 5) + ", or tried to."
	case len(o.Workloads) > 0:
		sign = "A cloud controller manager runs as the " + o.Workloads[0] + "."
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
