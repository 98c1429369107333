//go:build helm

package chart

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAnUninstallDuringADrainUndoesOurMarks(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.kubectl("create", "namespace", r.namespace)
	r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.helm("install", "", chart)
	// A rollback must not leave the hook disarmed.
	r.helm("upgrade", "replicas: 3", chart)
	r.helm("rollback", "")
	bed := r.bed()
	operator, pool := bed.Run(t, "--leader-elect"), bed.NewPool(t)
	pool.Live("witness")
	dead := pool.Dead("dead")
	dead.Guard("budget", dead.Pod("guarded"))
	pool.Apply(func(s *v1alpha1.NodeCleanupPolicySpec) { s.Drain.Timeout = "1h" })
	dead.AwaitMarks(nodes.Marks{Cordon: true})

	r.uninstall(func() {
		dead.AwaitMarks(nodes.Marks{Cordon: true})
		testbed.Must(t, operator.Stop())
	})
	if node := dead.AwaitMarks(nodes.Marks{}); node.Spec.Unschedulable {
		t.Error("the Node is still cordoned")
	}
	r.expect("", "-n", r.namespace, "get", "role,rolebinding", "-o=name")
}

func TestAnUninstallLeavesTheLeasesOfNodesThatExist(t *testing.T) {
	t.Parallel()
	// Only a cluster with its garbage collector takes a Lease away with its owner.
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
	r := release{cluster, t, "node-cleanup", controlplane.Namespace}
	r.helm("install", "", chart, "--create-namespace")
	bed := r.bed()
	operator := bed.Run(t, "--leader-elect")
	pool := bed.NewPool(t)
	pool.Live("witness")
	gone := pool.Dead("gone")
	back := pool.Dead("back")
	finalizing := pool.Dead("finalizing", func(node *corev1.Node, _ *doubles.Machine) { node.Finalizers = []string{"example.com/hold"} })
	pool.Apply()
	gone.AwaitDeleted()
	back.AwaitDeleted()
	finalizing.AwaitNode("being deleted", func(node *corev1.Node) bool { return node.DeletionTimestamp != nil })

	// This Node registers while no operator runs, so nothing but the hook can hand its Lease back.
	testbed.Must(t, operator.Stop())
	back.Node.ResourceVersion = ""
	back.AbandonAt(time.Now())
	r.awaitLeaseOwners(back.Name, "NodeCleanup")
	r.awaitLeaseOwners(finalizing.Name, "NodeCleanup Node")

	r.uninstall(func() {})
	r.awaitLeaseOwners(gone.Name, "NodeCleanup")
	r.expect("", "-n", corev1.NamespaceNodeLease, "get", "role,rolebinding", "-o=name")
	r.kubectl("delete", "nodecleanups", "--all")
	r.kubectl("-n", corev1.NamespaceNodeLease, "wait", "lease/"+gone.Name, "--for=delete", "--timeout=2m")
	for _, member := range []*testbed.Member{back, finalizing} {
		r.expect(string(member.Node.UID), "-n", corev1.NamespaceNodeLease, "get", "lease", member.Name, "-o=jsonpath={.metadata.ownerReferences[*].uid}")
	}
	r.expect("", "-n", corev1.NamespaceNodeLease, "get", "leases", "-l", v1alpha1.LabelKeptFor, "-o=name")
}

// awaitLeaseOwners waits, because the garbage collector takes its time to strike off a deleted owner.
func (r release) awaitLeaseOwners(name, kinds string) {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		got := r.kubectl("-n", corev1.NamespaceNodeLease, "get", "lease", name, "-o=jsonpath={.metadata.ownerReferences[*].kind}")
		if got != kinds {
			return fmt.Errorf("the Lease of %s is owned by %q, want %q", name, got, kinds)
		}
		return nil
	})
}

// uninstall plays the Deployment's and the Job's controllers and kubelets, with the real binary under the chart's own rights.
// It calls stopOperator once the hook has scaled the Deployment down.
func (r release) uninstall(stopOperator func()) {
	t := r.t
	uninstalled := make(chan error, 1)
	go func() {
		output, err := r.try("uninstall", "")
		if err != nil {
			err = fmt.Errorf("%w: %s", err, output)
		}
		uninstalled <- err
	}()
	var job batchv1.Job
	testbed.Eventually(t, func() error {
		return r.Client.Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "node-cleanup-uninstall"}, &job)
	})
	hook := r.commandOf(&job)
	testbed.Must(t, hook.Start())

	r.kubectl("-n", r.namespace, "wait", "deployment/node-cleanup", "--for=jsonpath={.spec.replicas}=0", "--timeout=1m")
	stopOperator()
	testbed.Must(t, hook.Wait())
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	testbed.Must(t, r.Client.Status().Update(t.Context(), &job))
	testbed.Must(t, <-uninstalled)
}

// commandOf returns what a kubelet would run for the Job, under the Job's own account.
func (r release) commandOf(job *batchv1.Job) *exec.Cmd {
	t := r.t
	pod := job.Spec.Template.Spec
	testbed.Must(t, r.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "hook"}, Spec: pod}, client.DryRunAll))
	listDeployments := controlplane.Right{Verb: "list", Group: "apps", Resource: "deployments", Namespace: r.namespace}
	testbed.Must(t, r.AwaitAllowed(t.Context(), controlplane.OperatorUser, listDeployments))
	account, err := r.ServiceAccount(t.Context(), r.namespace, pod.ServiceAccountName)
	testbed.Must(t, err)
	kubeconfig, err := r.WriteKubeconfig("hook", account)
	testbed.Must(t, err)
	hook := exec.CommandContext(t.Context(), r.bed().Binary, append(r.expandedArgs(pod.Containers[0]), "--kubeconfig", kubeconfig)...)
	hook.Stderr = os.Stderr
	return hook
}

// expandedArgs fills in a container's $(VARIABLES) from its ConfigMaps. As for a kubelet, the last one that exists wins.
func (r release) expandedArgs(container corev1.Container) []string {
	env := map[string]string{}
	for _, source := range container.EnvFrom {
		var configMap corev1.ConfigMap
		err := r.Client.Get(r.t.Context(), client.ObjectKey{Namespace: r.namespace, Name: source.ConfigMapRef.Name}, &configMap)
		if ptr.Deref(source.ConfigMapRef.Optional, false) {
			err = client.IgnoreNotFound(err)
		}
		testbed.Must(r.t, err)
		maps.Copy(env, configMap.Data)
	}
	args := slices.Clone(container.Args)
	for name, value := range env {
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+name+")", value)
		}
	}
	return args
}
