package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestFailoverWithNoSourceThatSeesPowerIsReported(t *testing.T) {
	pool := newPool(t)
	pool.Apply(func(s *spec) {
		s.Sources, s.StoppedMachines = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}}, v1alpha1.Failover
	})
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	testbed.Contains(t, ready.Message, "stoppedMachines: Failover does nothing")
}

func TestExplainAndAnEventTellOfAFailover(t *testing.T) {
	pool := newPool(t)
	off := pool.Live("off")
	pool.Apply(func(s *spec) {
		s.Mode, s.StoppedMachines, s.NotReadyFor, s.GraceWindow = v1alpha1.ModeDryRun, v1alpha1.Failover, "5m", "5m"
		s.FastTrack = &v1alpha1.FastTrack{NotReadyFor: "1s", GraceWindow: "2s"}
	})
	off.AwaitIdentified(2)
	off.SwitchOff()
	off.AwaitHeld(v1alpha1.HoldDryRun)
	cli := func(args ...string) string {
		output, err := exec.CommandContext(t.Context(), bed.Binary, append(args, "--kubeconfig", bed.Kubeconfig)...).CombinedOutput()
		testbed.Must(t, err)
		return strings.Join(strings.Fields(string(output)), " ")
	}
	testbed.Contains(t, cli("explain", off.Name), "Its machine is off")

	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Mode = v1alpha1.ModeAutomatic })
	testbed.Contains(t, off.AwaitEvent(string(v1alpha1.PhaseFailedOver)), "The Node stays")
	testbed.Contains(t, cli("explain", off.Name), "and failed over", "none, for as long as the machine exists", "it was tainted out of service")
}
