package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// longestNote is the API server's limit for an event's text.
const longestNote = 1024

// warnings are the reasons that call for a person.
var warnings = []v1alpha1.Reason{
	v1alpha1.ReasonSourceUnknown, v1alpha1.ReasonNoSource, v1alpha1.ReasonVerdictRefuted, v1alpha1.ReasonStaleProviderID,
	v1alpha1.ReasonLeaseRenewing, v1alpha1.ReasonFinalizerPending, v1alpha1.ReasonMachineReturned, v1alpha1.ReasonDeletedByOther,
}

// troubles keeps one failure of a source, which all of a policy's suspects run into, to one log line an hour.
type troubles struct {
	mu   sync.Mutex
	last map[string]trouble
}

type trouble struct {
	message string
	at      time.Time
}

func (t *troubles) repeats(policyName, message string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := t.last[policyName]; now.Sub(last.at) < time.Hour && text.SameGist(last.message, message) {
		return true
	}
	if t.last == nil {
		t.last = map[string]trouble{}
	}
	t.last[policyName] = trouble{message, now}
	return false
}

func (o *operator) event(key nodeKey, eventType, reason, note string) {
	node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: key.Name, UID: key.UID}
	o.recorder.Eventf(node, nil, eventType, reason, reason, "%s", text.Clip(note, longestNote))
}

// announce logs, counts and raises an event for a change of phase, reason or holds, and for nothing else.
func (o *operator) announce(ctx context.Context, before *v1alpha1.NodeCleanupStatus, r *record) {
	status := &r.Status
	if before.Phase == status.Phase && before.Reason == status.Reason && slices.Equal(before.Holds, status.Holds) {
		return
	}
	if status.Reason == v1alpha1.ReasonNotAskedYet && before.Confirmations == 0 {
		return
	}
	logger := log.FromContext(ctx)
	if status.Reason == v1alpha1.ReasonSourceUnknown && o.troubles.repeats(status.Policy, status.Message, o.Clock.Now()) {
		logger = logger.V(1)
	}
	logger.Info(status.Message, "phase", status.Phase, "reason", status.Reason, "policy", status.Policy)

	key, entered := keyOfRecord(r), before.Phase != status.Phase
	if entered && status.Phase == v1alpha1.PhaseDeleted && !status.DeletedByOther {
		o.metrics.Deleted(status)
	}
	if status.Reason == v1alpha1.ReasonMachineReturned || status.Reason == v1alpha1.ReasonDeletedByOther {
		o.metrics.Returned(status)
	}
	switch {
	case status.Phase == v1alpha1.PhaseRestored, status.Reason == v1alpha1.ReasonMachineReplaced:
		// These have announcements of their own.
	case slices.Contains(warnings, status.Reason):
		o.event(key, corev1.EventTypeWarning, string(status.Reason), status.Message)
	case status.Phase == v1alpha1.PhaseHeld:
		o.event(key, corev1.EventTypeWarning, string(status.Phase), status.Message)
	case entered && status.Phase != v1alpha1.PhaseWatching && !status.DeletedByOther:
		o.event(key, corev1.EventTypeNormal, string(status.Phase), status.Message)
	default:
		o.event(key, corev1.EventTypeNormal, string(status.Reason), status.Message)
	}
}

func (o *operator) announceClosed(ctx context.Context, r *record, node *nodes.Node) {
	if node != nil && node.IsReady() {
		const message = "The Node is Ready again."
		log.FromContext(ctx).Info(message)
		o.event(keyOf(node), corev1.EventTypeNormal, "Recovered", message)
	} else {
		log.FromContext(ctx).V(1).Info("Removed the record", "phase", r.Status.Phase)
	}
}

func (o *operator) announceMarks(ctx context.Context, node *nodes.Node, before nodes.Marks) {
	log.FromContext(ctx).V(1).Info("Changed the Node's cordon and taints", "marks", node.Marks)
	if before.Cordon && !node.Marks.Cordon {
		o.event(keyOf(node), corev1.EventTypeNormal, "Uncordoned", "The drain was called off, and its cordon and taints are undone.")
	}
}

func (o *operator) announceReplacement(node *nodes.Node) {
	const message = "Another machine has taken the Node over. Earlier verdicts no longer count."
	o.log.Info(message, "node", node.Name)
	o.event(keyOf(node), corev1.EventTypeWarning, string(v1alpha1.ReasonMachineReplaced), message)
}

func (o *operator) announceStale(node existence.StaleNode) {
	o.log.Info(policy.StaleMessage(node), "node", node.Name)
	o.event(nodeKey{node.Name, node.UID}, corev1.EventTypeWarning, string(v1alpha1.ReasonStaleProviderID), policy.StaleMessage(node))
}

func (o *operator) announceEtcdRemoval(ctx context.Context, node *nodes.Node, id string) {
	log.FromContext(ctx).Info("Removed the etcd member", "member", id)
	o.event(keyOf(node), corev1.EventTypeNormal, "EtcdMemberRemoved", "The etcd member "+id+" was removed.")
}

func (o *operator) announceRestore(r *record) {
	o.metrics.Restored(&r.Status)
	key := keyOfRecord(r)
	if restored := o.fleet.Get(key.Name); restored != nil {
		key = keyOf(restored)
	}
	o.event(key, corev1.EventTypeNormal, string(v1alpha1.ReasonRestored), r.Status.Message)
}
