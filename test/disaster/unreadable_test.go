package disaster

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// underLooseSchema makes a write while a CRD has no bounds, and then puts the CRD back, as an upgrade from a release without them would.
func underLooseSchema(t *testing.T, pool *testbed.Pool, plural string, write func() error) {
	t.Helper()
	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	crd.SetName(plural + "." + v1alpha1.GroupVersion.Group)
	var strict any
	testbed.Update(pool, crd, func(crd *unstructured.Unstructured) {
		strict = crd.DeepCopy().Object["spec"]
		dropBounds(crd.Object["spec"])
	})
	// The API server takes a moment to serve the new schema.
	testbed.Eventually(t, write)
	testbed.Update(pool, crd, func(crd *unstructured.Unstructured) { crd.Object["spec"] = strict })
}

func dropBounds(schema any) {
	switch schema := schema.(type) {
	case map[string]any:
		for _, bound := range []string{"format", "minimum", "maximum", "pattern", "x-kubernetes-validations"} {
			delete(schema, bound)
		}
		for _, part := range schema {
			dropBounds(part)
		}
	case []any:
		for _, part := range schema {
			dropBounds(part)
		}
	}
}

// undecoded refers to one of our objects in a way that needs no decoding.
func undecoded(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetName(name)
	return object
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

// command runs the binary, and returns its output on one line. Most commands here are meant to object, so it ignores the exit code.
func command(t *testing.T, bed *testbed.Bed, args ...string) string {
	output, _ := exec.CommandContext(t.Context(), bed.Binary, append(args, "--kubeconfig", bed.Kubeconfig)...).CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " ")
}

func awaitOutput(t *testing.T, pool *testbed.Pool, want string, args ...string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		output, err := pool.Kubectl(t.Context(), "", args...)
		if err == nil && !strings.Contains(output, want) {
			return fmt.Errorf("%q is missing from: %s", want, output)
		}
		return err
	})
}

func TestAPolicyThatCannotBeReadKeepsItsNodesAndTheOthersWork(t *testing.T) {
	broken := newPool(t)
	bed := broken.Bed
	paused, working := bed.NewPool(t), bed.NewPool(t)
	paused.Live("witness")
	working.Live("witness")
	broken.Apply(func(s *spec) { s.Priority = 1 })
	paused.Apply()
	working.Apply()
	// This one would delete the Nodes of the broken policy, if they fell to it.
	fallback := broken.Policy()
	fallback.Name = "fallback"
	broken.Create(fallback)
	operator := bed.Run(t)
	broken.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)

	object := undecoded("NodeCleanupPolicy", broken.Name)
	underLooseSchema(t, broken, "nodecleanuppolicies", func() error {
		return bed.Client.Patch(t.Context(), object, mergePatch(`{"spec":{"limits":{"deletionsPerHour":9999999999}}}`))
	})
	paused.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.AnnotationPaused, "true")
	})
	named := "policy " + broken.Name + " cannot be read (spec.limits: "
	var kept *testbed.Member
	expect := func(name string) {
		kept = broken.Dead(name)
		held, dead := paused.Dead(name), working.Dead(name)
		held.AwaitHeld(v1alpha1.HoldDryRun)
		testbed.Contains(t, kept.AwaitHeld(v1alpha1.HoldDryRun).Message, named)
		dead.AwaitDeleted()
	}
	expect("before-restart")
	awaitOutput(t, broken, "Unreadable The "+named, "get", "ncp", broken.Name, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")]['reason','message']}`)
	operator.Kill()
	bed.Run(t)
	expect("after-restart")

	testbed.Contains(t, command(t, bed, "check"), "failed The "+named, "Policy "+working.Name+" ok")
	testbed.Contains(t, command(t, bed, "plan"), named, paused.Name+"-after-restart")
	testbed.Contains(t, command(t, bed, "explain", kept.Name), "The "+named, "held by DryRun")

	testbed.Must(t, bed.Client.Patch(t.Context(), object, mergePatch(`{"spec":{"limits":{"deletionsPerHour":9}}}`)))
	kept.AwaitDeleted()
}

func TestAPolicyStatusThatCannotBeReadIsWrittenAnew(t *testing.T) {
	pool := newPool(t)
	pool.Apply()
	underLooseSchema(t, pool, "nodecleanuppolicies", func() error {
		return pool.Client.Status().Patch(t.Context(), undecoded("NodeCleanupPolicy", pool.Name), mergePatch(`{"status":{"held":9999999999}}`))
	})
	dead := pool.Dead("dead")
	pool.Run(t)
	dead.AwaitDeleted()
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
}

func TestARecordThatCannotBeReadKeepsItsNodeAndTheOthersWork(t *testing.T) {
	pool := newPool(t)
	kept, gone := pool.Dead("kept"), pool.Dead("gone")
	budget := kept.Guard("budget", kept.Pod("app"))
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	operator := pool.Run(t)
	kept.AwaitMarks(nodes.Marks{Cordon: true})
	gone.AwaitDeleted()

	record := undecoded("NodeCleanup", kept.RecordName())
	underLooseSchema(t, pool, "nodecleanups", func() error {
		// A MicroTime needs its fraction.
		return errors.Join(
			pool.Client.Status().Patch(t.Context(), record, mergePatch(`{"status":{"firstGoneAt":"2020-01-01T00:00:00Z"}}`)),
			pool.Client.Status().Patch(t.Context(), undecoded("NodeCleanup", gone.RecordName()), mergePatch(`{"status":{"confirmations":9999999999}}`)))
	})
	named := "The record " + kept.RecordName() + " cannot be read (status.firstGoneAt: "
	testbed.Contains(t, kept.AwaitEvent("Unreadable"), named)
	kept.AwaitMarks(nodes.Marks{})
	testbed.Must(t, pool.Client.Delete(t.Context(), budget))
	pool.Dead("before-restart").AwaitDeleted()
	operator.Kill()
	pool.Run(t)
	pool.Dead("after-restart").AwaitDeleted()
	kept.ExpectKept()

	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonUnreadable)
	testbed.Contains(t, ready.Message, "2 records cannot be read")
	testbed.Contains(t, command(t, pool.Bed, "check"), "failed "+named)
	testbed.Contains(t, command(t, pool.Bed, "plan"), named)
	testbed.Contains(t, command(t, pool.Bed, "explain", kept.Name), named)
	testbed.Contains(t, command(t, pool.Bed, "approve", kept.Name), "it is not held")
	testbed.Contains(t, command(t, pool.Bed, "approve", "--all", "--dry-run"), "No such Node is held")
	testbed.Contains(t, command(t, pool.Bed, "restore", gone.Name), "The record "+gone.RecordName()+" cannot be read")

	testbed.Must(t, pool.Client.Delete(t.Context(), record))
	kept.AwaitDeleted()
}
