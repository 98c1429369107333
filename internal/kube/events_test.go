package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestOnlyThisNodesAnnouncementAndAKubeletsStartCount(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC) }
	event := func(reason, reporter string, about types.UID, minute int) corev1.Event {
		return corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(minute + 1))},
			InvolvedObject: corev1.ObjectReference{UID: about},
			Reason:         reason,
			Source:         corev1.EventSource{Component: reporter},
			LastTimestamp:  metav1.NewTime(at(minute)),
		}
	}
	events := []corev1.Event{
		event(ReasonDeletingNode, "ours", "this", 1),
		event(ReasonDeletingNode, "a namesake's", "other", 2),
		event(reasonStarting, "kubelet", "w1", 4),
		event(reasonStarting, "kubelet", "w1", 3),
		event(reasonStarting, "kube-proxy", "w1", 9),
	}
	want := lifecycle.NodeEvents{Deleter: "ours", AnnouncedAt: at(1), KubeletStart: lifecycle.KubeletStart{At: at(4), HeardAt: at(5)}}
	if got := sumUpEvents(events, nodes.Key{Name: "w1", UID: "this"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
