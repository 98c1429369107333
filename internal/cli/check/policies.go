package check

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkPolicies(ctx context.Context) error {
	if len(c.policies) == 0 {
		note := c.report.about("Policies")
		note(Failed, "There is none, so no Node is watched. For one that fits, run: kubectl node-cleanup plan --suggest")
		return nil
	}
	finder := &credentials.Finder{Local: c.local, Clientset: c.Clientset, Namespace: c.operator.Namespace, ClusterOnly: true}
	elsewhere := kube.Elsewhere{Nodes: c.nodes, Records: c.records, Policies: c.objects}
	sources, err := probe.New(ctx, c.Client, finder, elsewhere, c.policies)
	if err != nil {
		return err
	}
	defer sources.Close()

	var reachable []*probe.Pool
	for _, pool := range sources.Pools {
		if operatorOnly(pool) == "" {
			reachable = append(reachable, pool)
		}
	}
	if err := sources.Survey(ctx, reachable...); err != nil {
		return err
	}
	for _, pool := range sources.Pools {
		c.checkPolicy(ctx, sources, pool)
	}
	c.checkBMCs(ctx, sources, reachable)
	return nil
}

func (c *checker) checkPolicy(ctx context.Context, sources *probe.Sources, pool *probe.Pool) {
	index := slices.IndexFunc(c.objects, func(object v1alpha1.NodeCleanupPolicy) bool { return object.Name == pool.Name })
	object := &c.objects[index]

	health := sources.Health(ctx, pool)
	health.MissingToRestore = c.missingToRestore
	health.MissingToKeepLeases = c.missingToKeepLeases
	health.MissingToDeleteClaims = c.missingToDeleteClaims
	c.addWhatTheRecordsShow(&health, object, sources.Memory.History())
	// Only the operator knows of a lost memory that it has since written over, and of messages that did not arrive.
	if memory := falseCondition(object, v1alpha1.ConditionMemoryIntact); memory != nil {
		health.MemoryProblem = memory.Message
	}
	if notifying := falseCondition(object, v1alpha1.ConditionNotifying); notifying != nil {
		health.NotifyProblem = notifying.Message
	}

	note := c.report.about("Policy " + pool.Name)
	health.Surveys = noteDeniedSurveys(note, sources, pool, health.Surveys)
	judge(note, pool, health, currentReady(object))
	for _, obstacle := range sources.Rehearse(ctx, pool) {
		note(Failed, "If the machine of %s were destroyed now, the Node would be kept, as %s could not tell: %s",
			obstacle.Node, obstacle.Source, text.Sentence(obstacle.Why))
	}
	if pool.Spec.Restore == v1alpha1.RestoreManual {
		note(Warning, "It has restore: Manual, so a wrong delete is reported and not undone. "+
			`To change that, run: kubectl patch ncp %s --type merge -p '{"spec":{"restore":"Automatic"}}'`, pool.Name)
	}
	c.checkStorageClasses(ctx, note, pool.Policy)
	if c.testNotify {
		sendTestMessage(ctx, note, notify.Sender{Secret: c.secret}, pool.Policy)
	}
}

// noteDeniedSurveys reports the surveys whose credential the provider refused, and returns the others.
func noteDeniedSurveys(note noter, sources *probe.Sources, pool *probe.Pool, surveys []policy.Survey) []policy.Survey {
	var others []policy.Survey
	for _, survey := range surveys {
		denied := survey.Failure != "" && sources.Denied(survey.Kind)
		if !denied {
			others = append(others, survey)
			continue
		}
		note(Failed, "%s refuses %s: %s Replace the credential, or grant it the permissions on the source's page. No restart is needed.",
			survey.Kind, strings.Join(pool.Origins(survey.Kind), " or "), text.Sentence(survey.Failure))
	}
	return others
}

// falseCondition returns the policy's condition of that type if its status is False, and otherwise nil.
func falseCondition(object *v1alpha1.NodeCleanupPolicy, conditionType string) *metav1.Condition {
	condition := meta.FindStatusCondition(object.Status.Conditions, conditionType)
	if condition == nil || condition.Status != metav1.ConditionFalse {
		return nil
	}
	return condition
}

// operatorOnly says why one of the pool's sources cannot be asked from here, or is empty.
func operatorOnly(pool *probe.Pool) string {
	for _, binding := range pool.Bindings {
		if binding.OperatorOnly != "" {
			return binding.OperatorOnly
		}
	}
	return ""
}

// currentReady returns the operator's own verdict on the policy as it now is, or nil.
func currentReady(object *v1alpha1.NodeCleanupPolicy) *metav1.Condition {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != object.Generation {
		return nil
	}
	return ready
}
