//go:build helm

package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// runManual runs the one block of commands in docs/install.md that contains the phrase.
func (r release) runManual(dir, phrase string) {
	r.t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(manifests.Read(r.t, r.Root, "docs", "install.md"), -1) {
		if strings.Contains(block[2], phrase) {
			r.shell(dir, block[2])
			return
		}
	}
	r.t.Fatalf("docs/install.md has no commands with %q", phrase)
}

// cordonOne leaves the operator in the middle of a drain.
func cordonOne(t *testing.T, bed *testbed.Bed) *testbed.Member {
	pool := bed.NewPool(t)
	pool.Live("witness")
	dead := pool.Dead("dead")
	dead.Guard("budget", dead.Pod("guarded"))
	pool.Apply(func(s *v1alpha1.NodeCleanupPolicySpec) { s.Drain.Timeout = "1h" })
	dead.AwaitMarks(nodes.Marks{Cordon: true})
	return dead
}

func (r release) expectReplicas(want string) {
	r.t.Helper()
	r.expect(want, "-n", r.namespace, "get", "deployment", "node-cleanup", "-o=jsonpath={.spec.replicas}")
}

func (r release) hookJob() *batchv1.Job {
	job := &batchv1.Job{}
	testbed.Must(r.t, r.Client.Get(r.t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "node-cleanup-uninstall"}, job))
	return job
}

func TestTheRenderedChartInstallsAndUninstallsWithKubectl(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	dir := t.TempDir()
	testbed.Must(t, os.Symlink(filepath.Join(r.Root, "charts"), filepath.Join(dir, "charts")))
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(onePolicy), 0o600))
	r.runManual(dir, "kubectl create namespace")
	r.runManual(dir, "> node-cleanup.yaml")
	r.expect("kept", "get", "ncp", "-o=jsonpath={.items[*].metadata.name}")
	r.expect("", "get", "jobs", "--all-namespaces", "-o=name")
	r.expectReplicas("2")

	bed := r.bed()
	operator := bed.Run(t, "--leader-elect")
	smoke.CleansUp(t, r.Cluster)
	dead := cordonOne(t, bed)
	testbed.Must(t, operator.Stop())

	r.runManual(dir, "delete -f node-cleanup.yaml")
	dead.AwaitMarks(nodes.Marks{})
	r.expect("", "-n", r.namespace, "get", "deployments,clusterroles", "-l=app.kubernetes.io/name=node-cleanup", "-o=name")
}

func TestAHookThatKubectlHasAppliedChangesNothing(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--dry-run=server", "--set=uninstallHook.always=true"} {
		t.Run(flag, func(t *testing.T) {
			r := newRelease(t)
			r.kubectl("create", "namespace", r.namespace)
			r.shell(r.Root, "helm template node-cleanup "+chart+" -n "+r.namespace+" --include-crds "+flag+" | kubectl apply -f -")
			bed := r.bed()
			operator := bed.Run(t, "--leader-elect")
			dead := cordonOne(t, bed)
			// A running operator would put back a cordon that the Job took off.
			testbed.Must(t, operator.Stop())

			testbed.Must(t, r.commandOf(r.hookJob()).Run())
			r.expectReplicas("2")
			r.expect("true", "get", "node", dead.Name, "-o=jsonpath={.spec.unschedulable}")
		})
	}
}

// Argo CD renders the chart with no cluster. It syncs what is no hook, and creates the pre-delete hooks when the Application is deleted.
func TestTheArgoCDExampleUndoesOurMarks(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	application := manifests.Parse(t, manifests.Read(t, r.Root, "examples", "gitops", "argocd.yaml"))["Application.argoproj.io/node-cleanup"]
	testbed.Contains(t, strings.Join(application.GetFinalizers(), " "), "resources-finalizer.argocd.argoproj.io")
	valuesObject, _, _ := unstructured.NestedMap(application.Object, "spec", "source", "helm", "valuesObject")
	delete(valuesObject, "policies")
	values, err := yaml.Marshal(valuesObject)
	testbed.Must(t, err)
	rendered := manifests.Parse(t, r.helm("template", string(values), chart, "--include-crds"))
	create := func(hook string) {
		for _, object := range rendered {
			if object.GetAnnotations()["helm.sh/hook"] == hook {
				testbed.Must(t, r.Client.Create(t.Context(), object))
			}
		}
	}

	r.kubectl("create", "namespace", r.namespace)
	create("")
	r.kubectl("wait", "--for=condition=Established", "crd", "--all")
	bed := r.bed()
	operator := bed.Run(t, "--leader-elect")
	dead := cordonOne(t, bed)
	testbed.Must(t, operator.Stop())

	create("pre-delete")
	testbed.Must(t, r.commandOf(r.hookJob()).Run())
	r.expectReplicas("0")
	dead.AwaitMarks(nodes.Marks{})
}
