package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/explain"
	"nodecleanup.dev/node-cleanup/internal/cli/plan"
	"nodecleanup.dev/node-cleanup/internal/cli/status"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/text"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func statusWithoutOperator(t *testing.T) {
	screen := run(t, 0, "status").prints("Down: 3 of").stdout
	if !strings.HasPrefix(screen, "No operator is running") {
		t.Errorf("the screen begins with %q", text.FirstLine(screen))
	}
	run(t, 1, "status", "--as=nobody").complains("listing the Nodes", "forbidden")
}

// bind gives a user one of the ClusterRoles, and waits until that is in force.
func bind(t *testing.T, user, role string, right controlplane.Right) {
	kubectl(t, "create", "clusterrolebinding", user, "--clusterrole="+role, "--user="+user)
	testbed.Must(t, bed.AwaitAllowed(t.Context(), user, right))
}

func badNight(t *testing.T) {
	pool := newPool(t)
	pool.Live("spared")
	failedAt := time.Now().Add(-time.Minute)
	var zone []*testbed.Member
	for i := range 4 {
		zone = append(zone, pool.Draft(fmt.Sprint("b-", i), testbed.Label("topology.kubernetes.io/zone", "b")).AbandonAt(failedAt))
	}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "orders", UID: "orders", Controller: new(true)}
	pool.Create(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "orders-0", OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: zone[0].Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	})
	chat := pool.StartChat()
	pool.Apply(chat.Notify, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Limits.MassFailurePercent = nil })
	first := zone[1]
	due := first.AwaitHeld(v1alpha1.HoldMassFailure).EarliestDeletion.UTC().Truncate(time.Second)
	zone[0].AwaitHeld(v1alpha1.HoldMassFailure, v1alpha1.HoldStorage)

	bind(t, "viewer", "node-cleanup-viewer", controlplane.Right{Verb: "list", Resource: "nodes"})
	report := decode[status.Report](run(t, 0, "status", "--as=viewer", "-o", "json"))
	if len(report.Unread) > 0 || report.OperatorProblem != "" {
		t.Errorf("a viewer could not read %v: %s", report.Unread, report.OperatorProblem)
	}
	times := map[string]time.Time{
		"status":  report.Groups[0].EarliestDeletion(),
		"explain": decode[explain.Report](run(t, 0, "explain", first.Name, "--as=viewer", "-o", "json")).EarliestDeletion,
		"chat":    chat.AwaitMassFailure().EarliestDeletion,
	}
	for _, node := range decode[plan.Report](run(t, 0, "plan", "-o", "json")).Nodes {
		if node.Name == first.Name {
			times["plan"] = node.Outcome.Earliest
			times["the engine, as plan runs it"] = node.Outcome.At
		}
	}
	for _, who := range []string{"status", "explain", "chat", "plan", "the engine, as plan runs it"} {
		if !times[who].Equal(due) {
			t.Errorf("%s says %s, and the record %s", who, times[who], due)
		}
	}

	const fact = "4 of 6 Nodes have failed together"
	run(t, 0, "check").prints("warning "+fact, "3 will be deleted at "+text.Time(due))
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	testbed.Contains(t, ready.Message, fact)
	run(t, 0, "status", "--as=viewer").prints("Mass failure: 4 Nodes", "topology.kubernetes.io/zone=b", "4 not found", "StatefulSet default/orders (1 pod)")

	kubectl(t, "create", "clusterrole", "records-only", "--verb=list", "--resource=nodecleanups")
	bind(t, "half-blind", "records-only", controlplane.Right{Verb: "list", Group: v1alpha1.GroupVersion.Group, Resource: "nodecleanups"})
	run(t, 0, "status", "--as=half-blind").prints("3 will be deleted at", "Could not be read", "Only the Nodes that have a record are shown")

	choice := report.Groups[0].Choices[0]
	run(t, 0, strings.Fields(strings.TrimPrefix(choice.Command, "kubectl node-cleanup "))...)
	for _, member := range zone[1:] {
		member.AwaitDeleted()
		chat.Await(member, notify.Deleted)
	}
}

func paused(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead")
	policy := pool.Policy(quick)
	policy.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
	pool.Create(policy)
	_, condition := pool.AwaitCondition(v1alpha1.ConditionPaused, v1alpha1.ReasonPaused)
	dead.AwaitHeld(v1alpha1.HoldDryRun)

	since := "has been paused since " + text.Time(condition.LastTransitionTime.Time)
	run(t, 0, "status").prints(since, "kubectl annotate ncp "+pool.Name+" nodecleanup.dev/paused-")
	run(t, 0, "explain", dead.Name).prints(pool.Name+" (paused)", "none, as the policy is paused", since)
	const nobody = "so nobody deletes a dead Node"
	if report := run(t, 0, "check").prints("warning The policy " + since).stdout; strings.Contains(report, nobody) {
		t.Error("check warns of a shield that is not there")
	}

	kubectl(t, "apply", "-f", "config/components/shield-cloud-controllers/policy.yaml", "-f", "config/components/shield-cloud-controllers/binding.yaml")
	run(t, 0, "check").prints("warning The shield refuses", nobody)
	kubectl(t, "delete", "-f", "config/components/shield-cloud-controllers/policy.yaml", "-f", "config/components/shield-cloud-controllers/binding.yaml")

	kubectl(t, "annotate", "ncp", pool.Name, v1alpha1.AnnotationPaused+"-")
	dead.AwaitDeleted()
	testbed.Eventually(t, func() error {
		if conditions := kubectl(t, "get", "ncp", pool.Name, "-o", "jsonpath={.status.conditions}"); strings.Contains(conditions, "Paused") {
			return errors.New(conditions)
		}
		return nil
	})
}
