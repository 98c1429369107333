package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const exitRefused = 3

// command runs the binary as the administrator, expects that exit code, and returns the output on one line.
func command(t *testing.T, code int, args ...string) string {
	t.Helper()
	run := exec.CommandContext(t.Context(), bed.Binary, append(args, "--kubeconfig", bed.Kubeconfig)...)
	output, err := run.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		testbed.Must(t, err)
	}
	if got := run.ProcessState.ExitCode(); got != code {
		t.Fatalf("%s: the exit code is %d, not %d: %s", args, got, code, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

// silentForAYear is a time-out that no test outlasts.
func silentForAYear(s *spec) {
	s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "8760h"}}}
}

func TestAHostThatAnswersHoldsItsNodeUntilAnApproval(t *testing.T) {
	pool := newEmptyPool(t)
	listening, _ := testbed.KubeletPort(t)
	pool.Live("witness", listening)
	open, _ := testbed.KubeletPort(t)
	closed, listener := testbed.KubeletPort(t)
	testbed.Must(t, listener.Close())
	cutOff, crashed := pool.Dead("cut-off", open), pool.Dead("crashed", closed)
	// This Node's address has passed to the witness, whose answer says nothing of it.
	scrapped := pool.Dead("scrapped", listening)

	pool.Apply(leaseSource)
	testbed.Contains(t, cutOff.AwaitHeld(v1alpha1.HoldHostAnswers).Message, "accepts a connection", "approve "+cutOff.Name)
	testbed.Contains(t, crashed.AwaitHeld(v1alpha1.HoldHostAnswers).Message, listener.Addr().String()+" refuses a connection")
	scrapped.AwaitDeleted()

	testbed.Contains(t, command(t, 0, "approve", cutOff.Name), "lifts HostAnswers")
	if status := cutOff.AwaitDeleted(); status.Evidence != v1alpha1.EvidencePresumed {
		t.Errorf("deleted with %+v", status.Sources)
	}
	crashed.ExpectKept()

	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Probe = v1alpha1.ProbeDisabled })
	crashed.AwaitDeleted()
}

func TestAReinstalledMachinesOldNodeGoesWithNoTimeOutAndNoTaint(t *testing.T) {
	pool := newPool(t)
	old := pool.Live("old")
	old.StatefulPod()
	pool.Apply(silentForAYear)
	old.Kubelet.Silence()
	old.AwaitReason(v1alpha1.ReasonAwaitingTimeout)

	successor := pool.Live("new", testbed.OnMachineOf(old))
	status := old.AwaitDeleted()
	if status.Reason != v1alpha1.ReasonSuperseded || status.Evidence != v1alpha1.EvidenceAbsent || status.Drain.VolumesReleasedAt != nil {
		t.Errorf("deleted with %+v, after the drain %+v", status.Sources, status.Drain)
	}
	testbed.Contains(t, status.Message, "the newer Node "+successor.Name, "has booted since")
	successor.ExpectKept()
}

func TestARetiredNodeGoesAtOnceAndItsVolumeIsReleased(t *testing.T) {
	pool := newPool(t)
	scrapped := pool.Live("scrapped")
	claim := scrapped.StatefulPod()
	chat := pool.StartChat()
	// With these times the Node has no record when it is retired.
	pool.Apply(silentForAYear, chat.Notify, func(s *spec) {
		s.Mode = v1alpha1.ModeManual
		s.NotReadyFor = "1h"
	})
	scrapped.Kubelet.Silence()
	awaitReadyStatus(scrapped, corev1.ConditionUnknown)

	testbed.Contains(t, command(t, 0, "retire", scrapped.Name, "--reason", "its board burnt", "--yes"),
		"node/"+scrapped.Name+" retired", "lifts Storage", "lifts AwaitingApproval", claim, "will be detached by force")
	status := scrapped.AwaitDeleted()
	if status.Reason != v1alpha1.ReasonRetired || status.Drain.VolumesReleasedAt == nil || len(status.LeftBehind) > 0 {
		t.Errorf("deleted as %s, after the drain %+v: %s", status.Reason, status.Drain, status.Message)
	}
	if attachment := scrapped.Attachment(); attachment != nil {
		t.Errorf("the volume is still attached: %+v", attachment)
	}
	const said = `retired the Node, because "its board burnt"`
	testbed.Contains(t, status.Message, said)
	testbed.Contains(t, scrapped.AwaitEvent("RetirementRequested"), said)
	if told := chat.Await(scrapped, notify.Deleted)[0].Retirement; told == nil || told.By == "" {
		t.Errorf("the chat was told of the retirement %+v", told)
	}
}

func awaitReadyStatus(member *testbed.Member, status corev1.ConditionStatus) {
	member.AwaitNode("Ready="+string(status), func(node *corev1.Node) bool { return kubeletsim.ReadyStatus(node) == status })
}

// reportFromAnAgent advances a condition's heartbeat, as node-problem-detector does.
func reportFromAnAgent(t *testing.T, member *testbed.Member) {
	const condition = `{"type":"KernelDeadlock","status":"False","lastTransitionTime":"2020-01-01T00:00:00Z","lastHeartbeatTime":%q}`
	patch := fmt.Appendf(nil, `{"status":{"conditions":[`+condition+`]}}`, time.Now().UTC().Format(time.RFC3339))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: member.Name}}
	testbed.Must(t, bed.Client.Status().Patch(t.Context(), node, client.RawPatch(types.StrategicMergePatchType, patch)))
}

func TestRetireRefuses(t *testing.T) {
	pool := newPool(t)
	unhealthy := func(name string, skew time.Duration) *testbed.Member {
		// No source owns the Node, so that only its Lease speaks for it.
		return pool.Draft(name, testbed.ProviderID("other://"+name)).Boot(func(kubelet *kubeletsim.Kubelet) {
			kubelet.Ready = corev1.ConditionFalse
			kubelet.Skew = skew
		})
	}
	running := pool.Dead("running")
	pool.Fleet.Put(running.Machine)
	reporting := pool.Dead("reporting")
	reportFromAnAgent(t, reporting)
	paused := bed.NewPool(t)
	paused.Apply(func(s *spec) { s.Mode = v1alpha1.ModeDryRun })

	refusals := map[*testbed.Member]string{
		pool.Live("ready"):                     "it is Ready",
		unhealthy("renewing", 0):               "its kubelet renews its Lease",
		unhealthy("wrong-clock", -9*time.Hour): "its kubelet renews its Lease",
		reporting:                              `an agent on its machine reported the condition "KernelDeadlock"`,
		running:                                "hcloud still saw its machine",
		paused.Dead("dry-run"):                 "no retirement lifts DryRun",
		pool.Dead("ungoverned", testbed.Label("pool", "none")):                        "no policy selects it",
		pool.Dead("opted-out", testbed.Annotation(v1alpha1.AnnotationOptOut, "true")): "no retirement lifts OptedOut",
	}
	pool.Apply()
	running.AwaitReason(v1alpha1.ReasonMachineRunning)

	for member, why := range refusals {
		testbed.Contains(t, command(t, exitRefused, "retire", member.Name, "--yes"), "node/"+member.Name+" refused: "+why)
		if record, _ := member.Record(); record.Spec.Retirement != nil {
			t.Errorf("%s was retired", member.Name)
		}
		member.ExpectKept()
	}
}

func TestASourceThatSeesTheMachineVoidsARetirementThatCameFirst(t *testing.T) {
	pool := newPool(t)
	cutOff := pool.Draft("cut-off").AbandonAt(time.Now())
	pool.Fleet.Put(cutOff.Machine)
	pool.Apply(func(s *spec) { s.NotReadyFor = "1h" })
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)

	command(t, 0, "retire", cutOff.Name, "--yes")
	cutOff.Await("kept", func(s v1alpha1.NodeCleanupStatus) bool { return s.VoidRetirement != nil })
	testbed.Contains(t, command(t, 0, "explain", cutOff.Name), "MachineRunning", "a sign of life has voided that")
	cutOff.ExpectKept()
}
