package testbed

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// RecordName returns the name of the member's record.
func (m *Member) RecordName() string { return v1alpha1.RecordName(m.Name, m.Node.UID) }

// Record reads the member's record.
func (m *Member) Record() (*v1alpha1.NodeCleanup, error) {
	record := &v1alpha1.NodeCleanup{}
	return record, m.Client.Get(m.t.Context(), client.ObjectKey{Name: m.RecordName()}, record)
}

// Current reads the Node that now has the member's name.
func (m *Member) Current() (*corev1.Node, error) {
	return m.Clientset.CoreV1().Nodes().Get(m.t.Context(), m.Name, metav1.GetOptions{})
}

// Await waits until the member's status passes a test, and returns it.
func (m *Member) Await(what string, passes func(v1alpha1.NodeCleanupStatus) bool) (status v1alpha1.NodeCleanupStatus) {
	m.t.Helper()
	Eventually(m.t, func() error {
		record, err := m.Record()
		if status = record.Status; err != nil || passes(status) {
			return err
		}
		return fmt.Errorf("%s is not %s, but %s %s %s %v: %s", m.Name, what, status.Phase, status.Confirmed, status.Reason, status.Holds, status.Message)
	})
	return status
}

// AwaitPhase waits for a phase.
func (m *Member) AwaitPhase(phase v1alpha1.Phase) v1alpha1.NodeCleanupStatus {
	m.t.Helper()
	return m.Await(string(phase), func(s v1alpha1.NodeCleanupStatus) bool { return s.Phase == phase })
}

// AwaitReason waits for a reason.
func (m *Member) AwaitReason(reason v1alpha1.Reason) v1alpha1.NodeCleanupStatus {
	m.t.Helper()
	return m.Await(string(reason), func(s v1alpha1.NodeCleanupStatus) bool { return s.Reason == reason })
}

// AwaitHeld waits for exactly those holds, and checks that the Node is untouched.
func (m *Member) AwaitHeld(holds ...v1alpha1.Hold) v1alpha1.NodeCleanupStatus {
	m.t.Helper()
	status := m.Await(fmt.Sprint("held by ", holds), func(s v1alpha1.NodeCleanupStatus) bool {
		return s.Phase == v1alpha1.PhaseHeld && slices.Equal(s.Holds, holds)
	})
	m.ExpectKept()
	return status
}

// AwaitDeleted waits until the operator has deleted the Node.
func (m *Member) AwaitDeleted() v1alpha1.NodeCleanupStatus {
	m.t.Helper()
	status := m.AwaitPhase(v1alpha1.PhaseDeleted)
	if node, err := m.Current(); status.DeletedByOther || !apierrors.IsNotFound(err) && node.UID == m.Node.UID {
		m.t.Fatalf("%s is recorded as deleted (%s), but the operator has not removed it", m.Name, status.Message)
	}
	return status
}

// AwaitNoRecord waits until the member has no record.
func (m *Member) AwaitNoRecord() {
	m.t.Helper()
	Eventually(m.t, func() error {
		if record, err := m.Record(); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s still has a record: %s", m.Name, record.Status.Message)
		}
		return nil
	})
}

// AwaitNode waits until the Node of the member's name passes a test, and returns it.
func (m *Member) AwaitNode(what string, passes func(*corev1.Node) bool) (node *corev1.Node) {
	m.t.Helper()
	Eventually(m.t, func() (err error) {
		if node, err = m.Current(); err != nil || passes(node) {
			return err
		}
		return fmt.Errorf("%s is not %s: %+v", m.Name, what, node.Spec)
	})
	return node
}

// AwaitReady waits until the Node of the member's name is Ready by its kubelet's own word.
func (m *Member) AwaitReady() *corev1.Node {
	m.t.Helper()
	return m.AwaitNode("Ready", func(node *corev1.Node) bool { return kubeletsim.ReportedStatus(node) == corev1.ConditionTrue })
}

// AwaitMarks waits until the Node has exactly those marks of the operator's.
func (m *Member) AwaitMarks(marks nodes.Marks) *corev1.Node {
	m.t.Helper()
	return m.AwaitNode(fmt.Sprintf("marked %+v", marks), func(node *corev1.Node) bool { return nodes.From(node).Marks == marks })
}

// ExpectKept checks that the Node exists, and that the operator has neither cordoned it nor put it out of service.
func (m *Member) ExpectKept() {
	m.t.Helper()
	node, err := m.Current()
	if err != nil || node.UID != m.Node.UID {
		m.t.Fatalf("%s was not kept: %v", m.Name, err)
	}
	if marks := nodes.From(node).Marks; marks.Cordon || marks.OutOfService {
		m.t.Errorf("%s is marked %+v", m.Name, marks)
	}
}

// AwaitNoNode waits until no Node has the member's name.
func (m *Member) AwaitNoNode() {
	m.t.Helper()
	Eventually(m.t, func() error {
		if _, err := m.Current(); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s still has a Node", m.Name), err)
		}
		return nil
	})
}

// ExpectNoNode checks that no Node has the member's name.
func (m *Member) ExpectNoNode() {
	m.t.Helper()
	if _, err := m.Current(); !apierrors.IsNotFound(err) {
		m.t.Fatalf("%s should have no Node, but reading it gives the error: %v", m.Name, err)
	}
}

// Events returns the operator's events about Nodes of the member's name that have that reason.
func (m *Member) Events(reason string) []eventsv1.Event {
	m.t.Helper()
	var events eventsv1.EventList
	Must(m.t, m.Client.List(m.t.Context(), &events, client.MatchingFields{"regarding.name": m.Name, "reason": reason, "reportingController": "node-cleanup"}))
	return events.Items
}

// AwaitEvent waits for an event, and returns its text.
func (m *Member) AwaitEvent(reason string) (note string) {
	m.t.Helper()
	Eventually(m.t, func() error {
		for _, event := range m.Events(reason) {
			note = event.Note
			return nil
		}
		return fmt.Errorf("%s has no %s event", m.Name, reason)
	})
	return note
}

// AwaitCondition waits until a condition of the pool's policy has that reason, and returns the policy's status and the condition.
func (p *Pool) AwaitCondition(conditionType string, reason v1alpha1.Reason) (v1alpha1.NodeCleanupPolicyStatus, metav1.Condition) {
	p.t.Helper()
	var policy v1alpha1.NodeCleanupPolicy
	var condition *metav1.Condition
	Eventually(p.t, func() error {
		policy = v1alpha1.NodeCleanupPolicy{}
		if err := p.Client.Get(p.t.Context(), client.ObjectKey{Name: p.Name}, &policy); err != nil {
			return err
		}
		condition = meta.FindStatusCondition(policy.Status.Conditions, conditionType)
		if condition == nil || condition.Reason != string(reason) || condition.ObservedGeneration != policy.Generation {
			return fmt.Errorf("%s of the policy %s is not %s, but %+v", conditionType, p.Name, reason, condition)
		}
		return nil
	})
	return policy.Status, *condition
}

// AwaitIdentified waits until the pool's policy counts that many remembered machines, and the member's is stored.
func (m *Member) AwaitIdentified(count int32) {
	m.t.Helper()
	Eventually(m.t, func() error {
		var policy v1alpha1.NodeCleanupPolicy
		store := &kube.MemoryStore{Clientset: m.Clientset, Namespace: controlplane.Namespace, Memory: &existence.Memory{}}
		err := errors.Join(m.Client.Get(m.t.Context(), client.ObjectKey{Name: m.Pool.Name}, &policy), store.Load(m.t.Context(), kube.Elsewhere{}))
		if stored := store.Memory.Identities(m.Node.UID); err == nil && (policy.Status.Identified != count || len(stored) == 0) {
			return fmt.Errorf("%d machines are remembered, and %v is stored for %s", policy.Status.Identified, stored, m.Name)
		}
		return err
	})
}
