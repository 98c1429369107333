package kube

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// ReasonDeletingNode is the event that the cloud node lifecycle controller records before each delete.
	ReasonDeletingNode = "DeletingNode"
	// reasonStarting is the event that a kubelet records once, as it starts. So does kube-proxy.
	reasonStarting = "Starting"
)

// NodeEvents returns the events about Nodes that also have that value in that field.
func (c *Client) NodeEvents(ctx context.Context, field, value string) ([]corev1.Event, error) {
	selector := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "Node", field: value})
	var events []corev1.Event
	options := metav1.ListOptions{FieldSelector: selector.String()}
	err := Each(ctx, c.Clientset.CoreV1().Events(metav1.NamespaceDefault).List, options, func(event *corev1.Event) {
		events = append(events, *event)
	})
	return events, err
}

// EventsAbout implements engine.Reader. Events can be lost in any case, so a failure is as good as no event.
func (c *Client) EventsAbout(ctx context.Context, key nodes.Key) lifecycle.NodeEvents {
	events, _ := c.NodeEvents(ctx, "involvedObject.name", key.Name)
	return sumUpEvents(events, key)
}

func sumUpEvents(events []corev1.Event, key nodes.Key) lifecycle.NodeEvents {
	var sum lifecycle.NodeEvents
	for i := range events {
		event := &events[i]
		reporter := cmp.Or(event.ReportingController, event.Source.Component)
		at := lastOccurrence(event)
		// Earlier Nodes of the same name have their own announcements.
		isAnnouncement := event.Reason == ReasonDeletingNode && event.InvolvedObject.UID == key.UID
		if isAnnouncement && at.After(sum.AnnouncedAt) {
			sum.Deleter = cmp.Or(reporter, "a cloud controller")
			sum.AnnouncedAt = at
		}
		isKubeletStart := event.Reason == reasonStarting && reporter == "kubelet"
		if isKubeletStart && event.CreationTimestamp.After(sum.KubeletStart.HeardAt) {
			sum.KubeletStart = lifecycle.KubeletStart{At: at, HeardAt: event.CreationTimestamp.Time}
		}
	}
	return sum
}

// lastOccurrence reads whichever of the two events APIs' fields is set.
func lastOccurrence(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
