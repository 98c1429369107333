package check

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// addWhatTheRecordsShow completes a policy's health with the Nodes that are down, as the operator's own does.
func (c *checker) addWhatTheRecordsShow(health *policy.Health, object *v1alpha1.NodeCleanupPolicy, history nodes.History) {
	health.Waiting = policy.WaitingAmong(c.records, object.Name)
	health.Unanswered = policy.UnansweredAmong(c.records, object.Name)
	health.PausedSince = policy.PausedSince(object.Status)
	if health.Reach.NotReady == 0 {
		return
	}
	cluster := outlook.Rebuild(time.Now(), c.nodes, c.records, c.policies, history)
	health.MassFailure = cluster.MassFailure(object.Name).Describe(health.Reach.Nodes)
}

// noteNodesThatNobodyDeletes warns of policies that only report, if the shield keeps the cloud controller from doing their work.
func (c *checker) noteNodesThatNobodyDeletes(note noter, others kube.Others) {
	if !slices.Contains(others.Shields, kube.ShieldCloudControllers) {
		return
	}
	for _, p := range c.policies {
		if p.Mode == v1alpha1.ModeDryRun {
			note(Warning, "The shield refuses the cloud controller's deletes, and the policy %s deletes no Node, so nobody deletes a dead Node of it: %s",
				p.Name, text.Sentence(p.DryRunFix))
		}
	}
}
