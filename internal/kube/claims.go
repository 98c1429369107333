package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ReadReplica implements engine.Reader.
func (c *Cluster) ReadReplica(ctx context.Context, pod v1alpha1.LeftoverPod, recordedClaims []string) lifecycle.Replica {
	replica := lifecycle.Replica{Replica: leftovers.Replica{Name: pod.Name, RecordedClaims: recordedClaims}}
	replica.MissingRights, replica.Failure = c.ToDeleteClaims.Missing(ctx, rightsTTL)
	if replica.Failure == nil && len(replica.MissingRights) > 0 {
		replica.Failure = fmt.Errorf("the operator's role may not %s", replica.MissingRights[0])
	}
	if replica.Failure == nil {
		replica.Failure = c.readReplica(ctx, pod, &replica.Replica)
	}
	return replica
}

func (c *Cluster) readReplica(ctx context.Context, pod v1alpha1.LeftoverPod, replica *leftovers.Replica) error {
	if err := c.readSet(ctx, pod, replica); err != nil {
		return fmt.Errorf("reading the StatefulSet %s/%s: %w", pod.Namespace, pod.Group, err)
	}

	replica.Claims = map[string]*corev1.PersistentVolumeClaim{}
	err := Each(ctx, c.Clientset.CoreV1().PersistentVolumeClaims(pod.Namespace).List, metav1.ListOptions{}, func(claim *corev1.PersistentVolumeClaim) {
		replica.Claims[claim.Name] = &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: claim.Name, UID: claim.UID, DeletionTimestamp: claim.DeletionTimestamp},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: claim.Spec.VolumeName},
		}
	})
	if err != nil {
		return fmt.Errorf("listing the claims in %s: %w", pod.Namespace, err)
	}

	replica.Nodes = c.Nodes()
	replica.Volumes = map[string]*leftovers.Volume{}
	for _, name := range replica.VolumesToRead() {
		object, err := c.Clientset.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("reading the volume %s: %w", name, err)
		}
		replica.Volumes[name] = leftovers.VolumeOf(object)
		if err := c.addNodesThatMayFit(ctx, replica.Volumes[name], replica); err != nil {
			return fmt.Errorf("looking for a Node that fits the volume %s: %w", name, err)
		}
	}
	return nil
}

// readSet leaves the Set nil if there is none.
func (c *Client) readSet(ctx context.Context, pod v1alpha1.LeftoverPod, replica *leftovers.Replica) error {
	set, err := c.Clientset.AppsV1().StatefulSets(pod.Namespace).Get(ctx, pod.Group, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	replica.Set = set
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return err
	}
	return Each(ctx, c.Clientset.CoreV1().Pods(pod.Namespace).List, metav1.ListOptions{LabelSelector: selector.String()}, func(object *corev1.Pod) {
		replica.Pods = append(replica.Pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:         object.Namespace,
				Name:              object.Name,
				UID:               object.UID,
				OwnerReferences:   object.OwnerReferences,
				DeletionTimestamp: object.DeletionTimestamp,
			},
			Spec:   corev1.PodSpec{NodeName: object.Spec.NodeName},
			Status: corev1.PodStatus{Conditions: object.Status.Conditions},
		})
	})
}

// addNodesThatMayFit asks the API server itself, since a Node that has just registered may not be in the cache yet.
func (c *Client) addNodesThatMayFit(ctx context.Context, volume *leftovers.Volume, replica *leftovers.Replica) error {
	if volume.FirstFit(replica.Nodes) != nil {
		return nil
	}
	for _, term := range volume.Terms {
		options := metav1.ListOptions{LabelSelector: selectorOf(term).String()}
		for _, field := range term.MatchFields {
			if field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				options.FieldSelector = named(field.Values[0]).FieldSelector
			}
		}
		err := Each(ctx, c.Clientset.CoreV1().Nodes().List, options, func(node *corev1.Node) { replica.Nodes = append(replica.Nodes, nodes.From(node)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// selectorOf selects at least the Nodes that fit a term.
func selectorOf(term corev1.NodeSelectorTerm) labels.Selector {
	selector := labels.NewSelector()
	for _, expression := range term.MatchExpressions {
		requirement, err := labels.NewRequirement(expression.Key, selection.In, expression.Values)
		if err == nil && expression.Operator == corev1.NodeSelectorOpIn {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}

// RetainVolume implements engine.Writer. A UID cannot change, so the API server refuses the patch for another volume of that name.
func (c *Client) RetainVolume(ctx context.Context, volume v1alpha1.LeftoverVolumeRef) error {
	patch, _ := json.Marshal(map[string]any{ // API types always encode.
		"metadata": map[string]any{"uid": volume.UID},
		"spec":     map[string]any{"persistentVolumeReclaimPolicy": corev1.PersistentVolumeReclaimRetain},
	})
	if _, err := c.Clientset.CoreV1().PersistentVolumes().Patch(ctx, volume.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("setting the volume %s to Retain: %w", volume.Name, err)
	}
	return nil
}

// DeleteClaim implements engine.Writer.
func (c *Client) DeleteClaim(ctx context.Context, claim v1alpha1.Leftover) error {
	sameClaim := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &claim.UID}}
	err := c.Clientset.CoreV1().PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, sameClaim)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the claim %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	return nil
}

// RemovePod implements engine.Writer.
func (c *Client) RemovePod(ctx context.Context, pod metav1.ObjectMeta) error {
	return c.Clientset.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
}
