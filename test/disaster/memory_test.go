package disaster

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAMachineDestroyedWhileTheOperatorIsDownGivesUpItsVolume(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("db", testbed.TalosOnHCloud)
	set := member.StatefulPod()
	pool.Apply()
	operator := pool.Run(t)
	member.AwaitIdentified(2)
	operator.Kill()

	member.Destroy()
	member.AwaitNode("NotReady", func(node *corev1.Node) bool { return kubeletsim.ReadyStatus(node) == corev1.ConditionUnknown })
	pool.Run(t)
	status := member.AwaitDeleted()
	if status.Evidence != v1alpha1.EvidenceAbsent || status.Drain.VolumesReleasedAt == nil || member.Attachment() != nil || len(status.LeftBehind) > 0 {
		t.Errorf("got %+v, and the attachment %v", status, member.Attachment())
	}
	testbed.Eventually(t, func() error {
		pod, err := pool.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Get(t.Context(), set+"-0", metav1.GetOptions{})
		if err == nil && pod.Spec.NodeName != "" {
			return errors.New("the StatefulSet has not made its pod anew")
		}
		return err
	})
}

func TestAMemoryThatCannotBeUsedHoldsWhatItMightHaveKept(t *testing.T) {
	bed := newPool(t).Bed
	memory := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: kube.MemoryName}}
	setFormat := func(format string) func(*testing.T, *testbed.Pool) {
		return func(_ *testing.T, pool *testbed.Pool) {
			testbed.Update(pool, memory, func(c *corev1.ConfigMap) { c.Data = map[string]string{"format": format} })
		}
	}
	for _, test := range []struct {
		says  string
		spoil func(*testing.T, *testbed.Pool)
	}{
		{"is missing", func(t *testing.T, pool *testbed.Pool) { testbed.Must(t, pool.Client.Delete(t.Context(), memory)) }},
		{"named no format", setFormat("")},
		{"from a newer release", setFormat("2")},
		{"may not be read", func(t *testing.T, pool *testbed.Pool) {
			testbed.Update(pool, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: "node-cleanup"}}, func(role *rbacv1.Role) {
				role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "configmaps") })
			})
			readMemory := controlplane.Right{Verb: "get", Resource: "configmaps", Namespace: controlplane.Namespace, Name: kube.MemoryName}
			testbed.Must(t, pool.AwaitDenied(t.Context(), controlplane.OperatorUser, readMemory))
		}},
	} {
		t.Run(test.says, func(t *testing.T) {
			_ = bed.Client.Delete(t.Context(), memory)
			pool := bed.NewPool(t)
			pool.Live("witness")
			seenSince, deadBefore := pool.Live("seen-since"), pool.Dead("dead-before")
			pool.Fleet.Put(deadBefore.Machine)
			pool.Apply()
			operator := pool.Run(t)
			seenSince.AwaitIdentified(2)
			operator.Kill()

			test.spoil(t, pool)
			pool.Fleet.Remove(deadBefore.Machine.Number)
			pool.Run(t)
			deadBefore.AwaitHeld(v1alpha1.HoldMemoryLost)
			_, intact := pool.AwaitCondition(v1alpha1.ConditionMemoryIntact, v1alpha1.ReasonMemoryLost)
			testbed.Contains(t, intact.Message, kube.MemoryName, test.says)
			output, _ := exec.CommandContext(t.Context(), bed.Binary, "check", "--kubeconfig", bed.Kubeconfig).CombinedOutput()
			testbed.Contains(t, strings.Join(strings.Fields(string(output)), " "), test.says)

			seenSince.Destroy()
			seenSince.AwaitDeleted()
		})
	}
}

func TestAMemoryThatIsDeletedUnderARunningOperatorIsWrittenAgain(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("db", testbed.TalosOnHCloud)
	pool.Apply()
	operator := pool.Run(t)
	member.AwaitIdentified(2)
	isStored := func() error {
		store := &kube.MemoryStore{Clientset: pool.Clientset, Namespace: controlplane.Namespace, Memory: &existence.Memory{}}
		if err := store.Load(t.Context(), kube.Elsewhere{}); err != nil {
			return err
		}
		if len(store.Memory.Identities(member.Node.UID)) == 0 {
			return errors.New("the machine is not stored")
		}
		return nil
	}
	testbed.Eventually(t, isStored)
	testbed.Must(t, pool.Clientset.CoreV1().ConfigMaps(controlplane.Namespace).Delete(t.Context(), kube.MemoryName, metav1.DeleteOptions{}))
	testbed.Eventually(t, isStored)
	operator.Kill()

	member.Destroy()
	member.AwaitNode("NotReady", func(node *corev1.Node) bool { return kubeletsim.ReadyStatus(node) == corev1.ConditionUnknown })
	pool.Run(t)
	if status := member.AwaitDeleted(); status.Evidence != v1alpha1.EvidenceAbsent {
		t.Errorf("got %+v", status)
	}
}
