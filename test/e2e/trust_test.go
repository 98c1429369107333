package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestWrongProjectDeletesNothingUntilTheSecretIsMended(t *testing.T) {
	pool := newEmptyPool(t)
	witness, dead, cutOff := pool.Live("witness"), pool.Dead("dead"), pool.Dead("cut-off")
	pool.Fleet.Put(cutOff.Machine)
	pool.SetSecret(pool.Name, pool.HCloud.OtherProjectSecret())
	pool.Apply()

	dead.AwaitHeld(v1alpha1.HoldSourceBlind, v1alpha1.HoldUnwitnessed)
	cutOff.AwaitHeld(v1alpha1.HoldSourceBlind, v1alpha1.HoldUnwitnessed)
	_, trusted := pool.AwaitCondition(v1alpha1.ConditionSourcesTrusted, v1alpha1.ReasonSourceBlind)
	if testbed.Contains(t, trusted.Message, witness.Name, "project"); trusted.Status != metav1.ConditionFalse {
		t.Errorf("SourcesTrusted is %s", trusted.Status)
	}

	pool.SetSecret(pool.Name, pool.HCloud.Secret())
	dead.AwaitDeleted()
	cutOff.AwaitReason(v1alpha1.ReasonMachineRunning)
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	for _, credential := range pool.HCloud.Credentials() {
		if strings.Contains(operator.Log(), credential) {
			t.Error("the log holds a credential")
		}
	}
}

func TestPoolWithNoReadyNodeIsUnwitnessed(t *testing.T) {
	pool := newEmptyPool(t)
	dead := pool.Dead("dead")
	pool.Apply()
	dead.AwaitHeld(v1alpha1.HoldUnwitnessed)
	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Witnesses = v1alpha1.WitnessesOptional })
	dead.AwaitDeleted()
}

func TestMissingSecretShowsInThePolicyWithTheKeysExpected(t *testing.T) {
	pool := newPool(t)
	dead, late := pool.Dead("dead"), pool.Name+"-late"
	pool.Apply(func(s *spec) { s.Sources[0].HCloud.Credential = testbed.Credential(late) })

	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSourceMisconfigured)
	testbed.Contains(t, ready.Message, "has no Secret", late, "token")
	dead.AwaitReason(v1alpha1.ReasonSourceUnknown)

	pool.SetSecret(late, pool.HCloud.Secret())
	dead.AwaitDeleted()
}

func TestRebuiltSingleMasterIsKeptAndReportedWhileWorkersAreCleanedUp(t *testing.T) {
	pool := newPool(t)
	protect := []testbed.Edit{testbed.ControlPlane, testbed.Annotation(v1alpha1.AnnotationOptOut, "true")}
	master := pool.Live("master", protect...)
	pool.Apply(func(s *spec) { s.ControlPlane = v1alpha1.Delete })
	master.Destroy()
	master.AwaitReason(v1alpha1.Reason(v1alpha1.HoldOptedOut))
	master.ExpectKept()

	rebuilt := pool.Draft("master", protect...).Boot()
	newID := pool.HCloud.ProviderID(rebuilt.Machine)
	testbed.Eventually(t, func() error {
		if _, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady); !strings.Contains(ready.Message, v1alpha1.AnnotationProviderID+"="+newID) {
			return fmt.Errorf("no annotate command in: %s", ready.Message)
		}
		return nil
	})
	master.AwaitEvent(string(v1alpha1.ReasonStaleProviderID))
	pool.Dead("worker").AwaitDeleted()

	// Even with the opt-out gone, the old id never counts against the Node again.
	master.EditNode(func(n *corev1.Node) { delete(n.Annotations, v1alpha1.AnnotationOptOut) })
	rebuilt.Kubelet.Silence()
	master.AwaitReason(v1alpha1.ReasonStaleProviderID)
	master.EditNode(func(n *corev1.Node) { n.Annotations[v1alpha1.AnnotationProviderID] = newID })
	master.AwaitReason(v1alpha1.ReasonMachineRunning)
	master.ExpectKept()
}

func TestThrottledCloudIsLeftAloneAndLoggedOnce(t *testing.T) {
	pool := newPool(t)
	var stopped []*testbed.Member
	for i := range 50 {
		member := pool.Dead(fmt.Sprint("off", i), func(_ *corev1.Node, m *doubles.Machine) { m.State = doubles.Off })
		pool.Fleet.Put(member.Machine)
		stopped = append(stopped, member)
	}
	pool.Apply(func(s *spec) { s.Mode = v1alpha1.ModeManual })
	for _, member := range stopped {
		member.AwaitReason(v1alpha1.ReasonMachineStopped)
	}

	pool.Fleet.SetFault(doubles.Throttled)
	for _, member := range stopped {
		member.AwaitReason(v1alpha1.ReasonSourceUnknown)
	}
	calls := pool.Fleet.Calls()
	record, err := stopped[0].Record()
	testbed.Must(t, err)

	// Another pool's cleanup marks the time, and shows that it is not held up.
	other := bed.NewPool(t)
	other.Live("witness")
	other.Apply()
	other.Dead("dead").AwaitDeleted()

	if extra := pool.Fleet.Calls() - calls; extra != 0 {
		t.Errorf("made %d calls before the reset time", extra)
	}
	if later, err := stopped[0].Record(); err != nil || later.ResourceVersion != record.ResourceVersion {
		t.Errorf("the record was written with nothing new to say: %v", err)
	}
	if lines := logLines(`"policy":"`+pool.Name+`"`, "SourceUnknown"); len(lines) != 1 {
		t.Errorf("want one log line, got:\n%s", strings.Join(lines, ""))
	}
}
