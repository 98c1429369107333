// Package shield tries the admission policies against the real cloud node lifecycle controller, however they were installed.
package shield

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/peer"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// ExtraUser is to be added to the cloud controllers' users.
const ExtraUser = "system:serviceaccount:kube-system:our-own-ccm"

// Run needs a cluster to itself, with no operator running. turnOn installs the first shield, or both.
func Run(t *testing.T, bed *testbed.Bed, turnOn func(cloudControllers bool)) {
	turnOn(false)
	t.Run("the shield and the operator read an opt-out alike", func(t *testing.T) { readAlike(t, bed) })
	t.Run("an opted-out master outlasts a cloud controller and an administrator", func(t *testing.T) { optedOutMaster(t, bed) })
	t.Run("only the operator is trusted with a time", func(t *testing.T) { whoIsTheOperator(t, bed) })
	turnOn(true)
	t.Run("cloud controllers delete nothing, and the operator deletes the dead", func(t *testing.T) { cloudControllers(t, bed) })
	t.Run("check tells of a controller that the shield does not know", func(t *testing.T) { unknownController(t, bed) })
}

// As returns a client of a ServiceAccount in kube-system that may do all that a cloud controller manager does.
func As(t *testing.T, bed *testbed.Bed, account string) kubernetes.Interface {
	return boundTo(t, bed, account, "cluster-admin")
}

// boundTo returns a client of a ServiceAccount in kube-system with that ClusterRole, which must allow it to delete Nodes.
func boundTo(t *testing.T, bed *testbed.Bed, account, role string) kubernetes.Interface {
	for _, object := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: account}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "test-" + account}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: metav1.NamespaceSystem, Name: account}},
		},
	} {
		testbed.Must(t, client.IgnoreAlreadyExists(bed.Client.Create(t.Context(), object)))
	}
	user := controlplane.ServiceAccountUser(metav1.NamespaceSystem, account)
	testbed.Must(t, bed.AwaitAllowed(t.Context(), user, controlplane.Right{Verb: "delete", Resource: "nodes"}))
	config, err := bed.ServiceAccount(t.Context(), metav1.NamespaceSystem, account)
	testbed.Must(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

// RunPeer runs the upstream controller on the pool's Nodes, until the test ends or stop is called.
func RunPeer(t *testing.T, pool *testbed.Pool, clientset kubernetes.Interface) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		secret := pool.HCloud.Secret()
		options := peer.Options{Endpoint: string(secret["endpoint"]), Token: string(secret["token"]), Selector: "pool=" + pool.Name, Period: time.Second, Workers: 1}
		if err := peer.Run(ctx, clientset, options); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func tryDelete(t *testing.T, clientset kubernetes.Interface, member *testbed.Member) error {
	return clientset.CoreV1().Nodes().Delete(t.Context(), member.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
}

// awaitRefusal waits for a policy to come into force, and returns its message.
func awaitRefusal(t *testing.T, clientset kubernetes.Interface, member *testbed.Member) (message string) {
	testbed.Eventually(t, func() error {
		err := tryDelete(t, clientset, member)
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "node-cleanup-shield") {
			return errors.Join(errors.New("the shield has not refused the delete"), err)
		}
		message = err.Error()
		return nil
	})
	return message
}

// awaitAttempts waits until the upstream controller has failed to delete each Node.
func awaitAttempts(t *testing.T, members ...*testbed.Member) {
	for _, member := range members {
		testbed.Eventually(t, func() error {
			var events corev1.EventList
			err := member.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": member.Name, "reason": "DeletingNodeFailed"})
			if err == nil && len(events.Items) == 0 {
				return fmt.Errorf("the cloud controller has not tried to delete %s", member.Name)
			}
			return err
		})
		member.ExpectKept()
	}
}

func readAlike(t *testing.T, bed *testbed.Bed) {
	const optOut, until = v1alpha1.AnnotationOptOut, v1alpha1.AnnotationOptOutUntil
	member := bed.NewPool(t).Dead("annotated", testbed.Annotation(optOut, "true"))
	testbed.Contains(t, awaitRefusal(t, bed.Clientset, member), "kubectl annotate node "+member.Name+" "+optOut+"-")
	operator := kubernetes.NewForConfigOrDie(bed.Operator)
	for _, test := range []struct {
		key, value string
		protects   bool
	}{
		{optOut, "true", true}, {optOut, "", true}, {optOut, "no", true}, {optOut, "0", true}, {optOut, "flase", true},
		{optOut, " false", true}, {optOut, "false\n", true}, {optOut, "true\nfalse", true},
		{optOut, "false", false}, {optOut, "False", false}, {optOut, "FALSE", false}, {optOut, "fal\u017fe", false},
		{until, "2999-01-01", true}, {until, "soon", true}, {until, "", true}, {until, "2001-01-01", false},
		{"example.com/opt-out", "true", false}, {"", "", false},
	} {
		member.EditNode(func(node *corev1.Node) {
			if node.Annotations = nil; test.key != "" {
				node.Annotations = map[string]string{test.key: test.value}
			}
		})
		node, err := member.Current()
		testbed.Must(t, err)
		ours, others, itsOwn := nodes.From(node).OptOut.Active(time.Now()), tryDelete(t, bed.Clientset, member), tryDelete(t, operator, member)
		// The shield has no clock. It leaves a time to the operator, and refuses all others.
		if timed := test.key == until; ours != test.protects || (others != nil) != (ours || timed) || (itsOwn != nil) != (ours && !timed) {
			t.Errorf("%s=%q: the operator reads %t; an administrator gets %v, and the operator %v", test.key, test.value, ours, others, itsOwn)
		}
	}
}

func optedOutMaster(t *testing.T, bed *testbed.Bed) {
	pool := bed.NewPool(t)
	master := pool.Dead("master", testbed.ControlPlane, testbed.Annotation(v1alpha1.AnnotationOptOut, "true"))
	unprotected := pool.Dead("unprotected")
	RunPeer(t, pool, As(t, bed, "node-controller"))
	awaitAttempts(t, master)
	testbed.Eventually(t, func() error {
		if _, err := unprotected.Current(); !apierrors.IsNotFound(err) {
			return errors.New("the cloud controller has not deleted the Node that is not opted out")
		}
		return nil
	})
	output, err := bed.Kubectl(t.Context(), "", "delete", "nodes", "--all")
	testbed.Contains(t, fmt.Sprint(output, err), "opted out")
	testbed.Contains(t, fmt.Sprint(bed.Client.DeleteAllOf(t.Context(), &corev1.Node{})), "annotate node "+master.Name)
	master.ExpectKept()
	master.EditNode(func(node *corev1.Node) { node.Annotations = nil })
}

func cloudControllers(t *testing.T, bed *testbed.Bed) {
	pool := bed.NewPool(t)
	witness, hidden, dead := pool.Live("witness"), pool.Dead("hidden"), pool.Dead("dead")
	for _, account := range []string{
		"node-controller", "cloud-controller-manager", "hcloud-cloud-controller-manager", "our-own-ccm",
		"ccm-ccm-hetzner", "ccm-ccm-hcloud", "ccm-linode", "harvester-cloud-provider",
	} {
		testbed.Contains(t, awaitRefusal(t, As(t, bed, account), witness), "that is left to node-cleanup")
	}
	testbed.Must(t, tryDelete(t, As(t, bed, "karpenter"), witness))
	RunPeer(t, pool, As(t, bed, "node-controller"))
	awaitAttempts(t, hidden, dead)

	pool.Fleet.Put(hidden.Machine)
	pool.Apply()
	bed.Run(t)
	dead.AwaitDeleted()
	hidden.AwaitReason(v1alpha1.ReasonMachineRunning)
	output := check(t, bed)
	testbed.Contains(t, output, "The shield node-cleanup-shield-cloud-controllers is on")
	if strings.Contains(output, "although the shield is on") {
		t.Errorf("a delete from before the shield, or one that it refused, raises the alarm: %s", output)
	}
	testbed.Must(t, bed.Client.Delete(t.Context(), hidden.Node))
}

func check(t *testing.T, bed *testbed.Bed) string {
	output, _ := exec.CommandContext(t.Context(), bed.Binary, "check", "--kubeconfig", bed.Kubeconfig).CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " ")
}

func unknownController(t *testing.T, bed *testbed.Bed) {
	pool := bed.NewPool(t)
	lost := pool.Dead("lost")
	RunPeer(t, pool, As(t, bed, "unheard-of"))
	lost.AwaitNoNode()
	testbed.Eventually(t, func() error {
		if output := check(t, bed); !strings.Contains(output, "has deleted "+lost.Name+" although the shield is on") {
			return fmt.Errorf("check says: %s", output)
		}
		return nil
	})
}

// whoIsTheOperator tries accounts that may delete Nodes on one whose opt-out has run out.
func whoIsTheOperator(t *testing.T, bed *testbed.Bed) {
	pool := bed.NewPool(t)
	member := pool.Dead("expired", testbed.Annotation(v1alpha1.AnnotationOptOutUntil, "2001-01-01"))
	pool.Create(&rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "node-deleter"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"delete"}}},
	})
	for _, test := range []struct {
		account, role string
		isOperator    bool
	}{
		{"node-cleanup", "node-deleter", false},
		{"deployer", "cluster-admin", false},
		{"prod-node-cleanup-2", "node-cleanup", true},
	} {
		err := tryDelete(t, boundTo(t, bed, test.account, test.role), member)
		if (err == nil) != test.isOperator {
			t.Errorf("%s with the role %s: got %v", test.account, test.role, err)
		}
	}
}
