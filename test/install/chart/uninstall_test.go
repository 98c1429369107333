//go:build helm

package chart

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// The test plays the Deployment's and the Job's controllers and kubelets, with the real binary under the chart's own rights.
func TestAnUninstallDuringADrainUndoesOurMarks(t *testing.T) {
	r := newRelease(t)
	r.kubectl("create", "namespace", r.namespace)
	r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.helm("install", "", chart)
	bed := r.bed()
	operator, pool := bed.Run(t, "--leader-elect"), bed.NewPool(t)
	pool.Live("witness")
	dead := pool.Dead("dead")
	dead.Guard("budget", dead.Pod("guarded"))
	pool.Apply(func(s *v1alpha1.NodeCleanupPolicySpec) { s.Drain.Timeout = "1h" })
	dead.AwaitMarks(nodes.Marks{Cordon: true})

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
	pod := job.Spec.Template.Spec
	testbed.Must(t, r.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "hook"}, Spec: pod}, client.DryRunAll))
	listDeployments := controlplane.Right{Verb: "list", Group: "apps", Resource: "deployments", Namespace: r.namespace}
	testbed.Must(t, r.AwaitAllowed(t.Context(), controlplane.OperatorUser, listDeployments))
	account, err := r.ServiceAccount(t.Context(), r.namespace, pod.ServiceAccountName)
	testbed.Must(t, err)
	kubeconfig, err := r.WriteKubeconfig("hook", account)
	testbed.Must(t, err)
	hook := exec.CommandContext(t.Context(), bed.Binary, append(pod.Containers[0].Args, "--kubeconfig", kubeconfig)...)
	hook.Stderr = os.Stderr
	testbed.Must(t, hook.Start())

	r.kubectl("-n", r.namespace, "wait", "deployment/node-cleanup", "--for=jsonpath={.spec.replicas}=0", "--timeout=1m")
	dead.AwaitMarks(nodes.Marks{Cordon: true})
	testbed.Must(t, errors.Join(operator.Stop(), hook.Wait()))
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	testbed.Must(t, r.Client.Status().Update(t.Context(), &job))
	testbed.Must(t, <-uninstalled)
	if node := dead.AwaitMarks(nodes.Marks{}); node.Spec.Unschedulable {
		t.Error("the Node is still cordoned")
	}
	r.expect("", "-n", r.namespace, "get", "role,rolebinding", "-o=name")
}
