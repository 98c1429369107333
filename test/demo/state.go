package main

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// The words for Nodes, pods and volumes.
const (
	ready    = "Ready"
	notReady = "NotReady"
	created  = "created"
	cordoned = "cordoned"
	evicted  = "evicted"
	deleted  = "deleted"
	detached = "detached"
)

// state is an object in a few words.
type state struct{ kind, name, words string }

func (s state) String() string {
	return fmt.Sprintf("%s %s %s", s.kind, s.name, strings.Join(strings.Fields(s.words), " "))
}

func nodeIs(name, words string) state { return state{"node", name, words} }

func podIs(name, words string) state { return state{"pod", name, words} }

func volumeIs(name, words string) state { return state{"volume", name, words} }

func recordIs(node string, phase v1alpha1.Phase, confirmed string, reason v1alpha1.Reason) state {
	return state{"record", node, fmt.Sprintf("%-10s  %s  %s", phase, confirmed, reason)}
}

func recordIsClosed(node string) state { return state{"record", node, "closed"} }

func policyIs(isReady bool, reason v1alpha1.Reason) state {
	if isReady {
		return state{"policy", policyName, ready}
	}
	return state{"policy", policyName, fmt.Sprintf("%-15s  %s", "not Ready", reason)}
}

// sighting is what a watch event showed. Its words are empty if there is nothing to tell.
type sighting struct {
	state
	// topic is the Node or policy that it bears on.
	topic string
	// message is the operator's explanation.
	message string
}

// describe puts an object into words. removed is true for its last event.
func describe(object any, removed bool) sighting {
	switch object := object.(type) {
	case *corev1.Node:
		return sighting{state: nodeIs(object.Name, nodeWords(object, removed)), topic: object.Name}
	case *corev1.Pod:
		if removed {
			return sighting{state: podIs(object.Name, deleted), topic: object.Spec.NodeName}
		}
		for _, condition := range object.Status.Conditions {
			if condition.Type == corev1.DisruptionTarget && condition.Reason == "EvictionByEvictionAPI" {
				return sighting{state: podIs(object.Name, evicted), topic: object.Spec.NodeName}
			}
		}
	case *storagev1.VolumeAttachment:
		if removed {
			return sighting{state: volumeIs(*object.Spec.Source.PersistentVolumeName, detached), topic: object.Spec.NodeName}
		}
	case *v1alpha1.NodeCleanup:
		node, status := object.Spec.NodeName, object.Status
		if removed {
			return sighting{state: recordIsClosed(node), topic: node}
		}
		if status.Phase != "" && status.Reason != v1alpha1.ReasonNotAskedYet {
			return sighting{recordIs(node, status.Phase, status.Confirmed, status.Reason), node, status.Message}
		}
	case *v1alpha1.NodeCleanupPolicy:
		if condition := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady); condition != nil {
			seen := policyIs(condition.Status == metav1.ConditionTrue, v1alpha1.Reason(condition.Reason))
			seen.name = object.Name
			return sighting{seen, object.Name, condition.Message}
		}
	}
	return sighting{}
}

func nodeWords(node *corev1.Node, removed bool) string {
	switch status := kubeletsim.ReadyStatus(node); {
	case removed:
		return deleted
	case node.Spec.Unschedulable:
		return cordoned
	case status == corev1.ConditionTrue:
		return ready
	case status == "":
		return created
	}
	return notReady
}

// harms says whether a Node was taken out of service.
func (s state) harms() bool { return s.kind == "node" && (s.words == cordoned || s.words == deleted) }
