package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func unlikeName(_ *corev1.Node, machine *doubles.Machine) {
	machine.Name = fmt.Sprint("server-", machine.Number)
}

func TestAutoscalerBacklogWithTalosIDsIsClearedWithNoSettings(t *testing.T) {
	pool := newEmptyPool(t)
	var abandoned []*testbed.Member
	for i := range 16 {
		member := pool.Draft(fmt.Sprint("old", i), func(node *corev1.Node, machine *doubles.Machine) {
			node.Spec.ProviderID = "talos://hcloud/" + machine.IP
			if i%3 == 0 {
				node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
			}
		})
		abandoned = append(abandoned, member.AbandonAt(time.Now().Add(-time.Duration(i+1)*38*time.Hour/16)))
	}
	for i := range 4 {
		pool.Live(fmt.Sprint("ready", i), unlikeName)
	}
	heir := pool.Live("heir", unlikeName, func(node *corev1.Node, machine *doubles.Machine) {
		machine.IP, machine.Created = abandoned[0].Machine.IP, time.Now()
		node.Status.Addresses[0].Address = machine.IP
	})
	cutOff := pool.Dead("cut-off", unlikeName, func(node *corev1.Node, machine *doubles.Machine) {
		node.Spec.ProviderID = "talos://hcloud/" + machine.IP
	})
	pool.Fleet.Put(cutOff.Machine)
	pool.Apply()

	for _, member := range abandoned {
		member.AwaitDeleted()
	}
	cutOff.AwaitReason(v1alpha1.ReasonMachineRunning)
	heir.ExpectKept()
}

func TestRecreatedK3sVMSupersedesItsOldNodeAndItsPasswordGoes(t *testing.T) {
	pool := newEmptyPool(t)
	gce := gcedouble.Start(pool.Fleet)
	t.Cleanup(gce.Close)
	pool.SetSecret(pool.Name, gce.Secret())
	withNodeID := func(id string) testbed.Edit {
		return func(node *corev1.Node, _ *doubles.Machine) {
			node.Name += "-" + id
			node.Labels[corev1.LabelHostname], node.Spec.ProviderID = node.Name, "k3s://"+node.Name
		}
	}
	pool.Live("worker-128", withNodeID("aa11bb22"))
	old := pool.Dead("worker-129", withNodeID("0c98138b"))
	pool.Fleet.Put(old.Machine)
	password := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceSystem, Name: old.Name + ".node-password.k3s",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: old.Name, UID: old.Node.UID}},
	}}
	pool.Create(password)
	pool.Apply(func(s *spec) {
		s.Sources = []v1alpha1.Source{{
			GCE:     &v1alpha1.GCESource{Credential: testbed.Credential(pool.Name), Project: gcedouble.Project},
			MatchBy: []v1alpha1.MatchKey{v1alpha1.MatchByName},
		}}
	})
	old.AwaitReason(v1alpha1.ReasonMachineRunning)

	pool.Fleet.Remove(old.Machine.Number)
	successor := pool.Live("worker-129", withNodeID("538b4427"), func(_ *corev1.Node, m *doubles.Machine) { m.Created = time.Now() })
	if status := old.AwaitDeleted(); status.Reason != v1alpha1.ReasonSuperseded || status.Evidence != v1alpha1.EvidenceAbsent || status.Sources[0].Witness != successor.Name {
		t.Errorf("deleted with %+v", status.Sources)
	}
	testbed.Eventually(t, func() error {
		if err := bed.Client.Get(t.Context(), client.ObjectKeyFromObject(password), password); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the node password is still there: %w", err)
		}
		return nil
	})
	successor.ExpectKept()
}

func TestNodeWithNoProviderIDAndAnUnlikeNameIsKept(t *testing.T) {
	pool := newEmptyPool(t)
	pool.Live("ready", unlikeName, testbed.ProviderID(""))
	cutOff, dead := pool.Dead("cut-off", unlikeName, testbed.ProviderID("")), pool.Dead("dead", unlikeName, testbed.ProviderID(""))
	pool.Fleet.Put(cutOff.Machine)
	pool.Apply()

	testbed.Contains(t, cutOff.AwaitReason(v1alpha1.ReasonNoSource).Message, "matchBy", v1alpha1.AnnotationProviderID)
	if status, _ := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonNoSource); status.Covered != "0/3" || pool.Fleet.Calls() != 0 {
		t.Errorf("covered %s, after %d calls", status.Covered, pool.Fleet.Calls())
	}

	matchBy := func(key v1alpha1.MatchKey) {
		pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Sources[0].MatchBy = []v1alpha1.MatchKey{key} })
	}
	matchBy(v1alpha1.MatchByName)
	cutOff.AwaitHeld(v1alpha1.HoldSourceBlind, v1alpha1.HoldUnwitnessed)
	matchBy(v1alpha1.MatchByAddress)
	dead.AwaitDeleted()
	cutOff.AwaitReason(v1alpha1.ReasonMachineRunning)
}

func TestHybridPoolGoesOnWhileOneCloudHangs(t *testing.T) {
	pool := newPool(t)
	instances := &doubles.Fleet{}
	aws := awsdouble.Start(instances)
	t.Cleanup(aws.Close)
	pool.SetSecret(pool.Name+"-aws", aws.Secret())
	onAWS := func(state doubles.State) testbed.Edit {
		return func(node *corev1.Node, machine *doubles.Machine) {
			machine.State, node.Spec.ProviderID = state, aws.ProviderID(*machine)
			instances.Put(*machine)
		}
	}
	terminated, running := pool.Dead("terminated", onAWS(doubles.Terminated)), pool.Dead("running", onAWS(doubles.Running))
	onHetzner, elsewhere := pool.Dead("hetzner"), pool.Dead("robot", testbed.ProviderID("hcloud://bm-9"))
	pool.Fleet.SetFault(doubles.Hang)
	pool.Apply(func(s *spec) {
		s.Sources = append(s.Sources, v1alpha1.Source{AWS: &v1alpha1.AWSSource{Credential: testbed.Credential(pool.Name + "-aws")}})
	})

	// A tombstone needs no witness, and there is none on AWS.
	if status := terminated.AwaitDeleted(); status.Evidence != v1alpha1.EvidenceTerminated {
		t.Errorf("deleted with %+v", status.Sources)
	}
	running.AwaitReason(v1alpha1.ReasonMachineRunning)
	testbed.Contains(t, elsewhere.AwaitReason(v1alpha1.ReasonNoSource).Message, "hrobot")
	onHetzner.ExpectKept()

	pool.Fleet.SetFault(doubles.None)
	pool.HCloud.Rotate()
	pool.SetSecret(pool.Name, pool.HCloud.Secret())
	onHetzner.AwaitDeleted()
}
