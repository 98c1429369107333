package scenarios

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const (
	byLease     = "sources: [{lease: {}}]"
	massFailure = v1alpha1.Reason(v1alpha1.HoldMassFailure)
	storage     = v1alpha1.Reason(v1alpha1.HoldStorage)
	rateLimited = v1alpha1.Reason(v1alpha1.HoldRateLimited)
)

func onBoot(id string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Status.NodeInfo.BootID = id }
}

// fallSilentInPairs cuts the Nodes off two at a time, with that pause after each pair.
func (w *world) fallSilentInPairs(members []*member, pause time.Duration) {
	for i := 0; i < len(members); i += 2 {
		w.cutOff(members[i : i+2]...)
		w.run(pause)
	}
}

func countDeleted(members []*member) (deleted int) {
	for _, m := range members {
		if m.node == nil {
			deleted++
		}
	}
	return deleted
}

// switchOff powers the machines off, and their Nodes fall silent.
func (w *world) switchOff(members ...*member) {
	for _, m := range members {
		w.fleet.SetState(m.Number, doubles.Off)
	}
	w.cutOff(members...)
}

func (w *world) expectFailedOver(m *member) {
	w.t.Helper()
	if m.node == nil || !m.node.Marks.OutOfService {
		w.t.Errorf("%s should be failed over: %s", m.Name, m)
	}
}

// renamePolicy replaces the policy with the same one under another name.
func (w *world) renamePolicy() {
	renamed := *w.policies[0]
	renamed.Name += "-renamed"
	w.setPolicies(policy.NewSet(&renamed))
}

func TestAPoolThatFallsSilentSlowlyIsAMassFailure(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byLease)
	workers := w.readyPool(20)
	w.run(toRemember)
	w.fallSilentInPairs(workers[:18], 11*time.Minute)
	w.run(3 * 24 * time.Hour)
	for _, worker := range workers[:18] {
		w.expectKept(worker, massFailure)
	}

	w.comeBack(workers[1:18]...)
	w.run(2 * time.Hour)
	w.expectDeleted(workers[0], v1alpha1.EvidencePresumed)
}

func TestNodesThatWeDeletedCountAsLost(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"while the operator runs": func(*world) {},
		"across a restart":        (*world).restart,
		"under a new policy name": (*world).renamePolicy,
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, byLease+", keepRecordsFor: 2h")
			workers := w.readyPool(20)
			w.run(toRemember)
			for i := 0; i < 18; i += 2 {
				w.fallSilentInPairs(workers[i:i+2], 80*time.Minute)
				meanwhile(w)
			}
			w.run(2 * time.Hour)
			if deleted := countDeleted(workers); deleted != 10 {
				t.Errorf("%d of 20 Nodes were deleted, want half of them", deleted)
			}
		})
	}
}

func TestWhatIsNoSlowMassFailure(t *testing.T) {
	for name, lose := range map[string]func(w *world, workers []*member){
		"a backlog at the first start": func(w *world, workers []*member) {
			w.runWithoutOperator(0)
			w.builder.Memory = &existence.Memory{}
			for _, worker := range workers[:16] {
				w.cutOff(worker)
				w.clock.RunUntil(w.now.Add(11*time.Minute), t.Failed)
				w.now = w.clock.Now()
			}
		},
		"Nodes that were removed on purpose": func(w *world, workers []*member) {
			w.fallSilentInPairs(workers[:4], 11*time.Minute)
			for _, worker := range workers[4:16] {
				w.nodes.Remove(w.nodes.Node(worker.object.Name))
			}
		},
		"Nodes that were replaced": func(w *world, workers []*member) {
			for i := 0; i < 16; i += 2 {
				w.fallSilentInPairs(workers[i:i+2], 11*time.Minute)
				w.readyPool(2, registeredJustNow(w))
			}
		},
		"losses of several days": func(w *world, workers []*member) {
			w.fallSilentInPairs(workers[:16], 13*time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, byLease)
			workers := w.readyPool(20)
			w.run(toRemember)
			lose(w, workers)
			w.run(70 * time.Minute)
			if deleted := countDeleted(workers); deleted != 16 {
				t.Errorf("%d Nodes are gone, want 16; the last: %s", deleted, workers[15])
			}
		})
	}
}

func TestVolumesStayAttachedAfterAMassFailureUntilAnApproval(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.readyPool(6)
	stateless, stateful := w.readyPool(2), w.ready(withVolume)
	w.run(toRemember)
	w.destroy(stateless[0], stateless[1], stateful)
	w.run(2 * time.Hour)
	w.restart()
	w.run(24 * time.Hour)
	w.expectDeleted(stateless[0], v1alpha1.EvidenceAbsent)
	w.expectKept(stateful, storage)
	w.expectUntainted(stateful)

	approve(stateful, v1alpha1.HoldStorage)
	w.run(time.Hour)
	w.expectDeleted(stateful, v1alpha1.EvidenceAbsent)
	if !stateful.tainted {
		t.Error("the approval did not release its volume")
	}
}

func TestAMassFailureThatEndsBeforeAnyRecordOutlivesARestart(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	others, stateful, later := w.readyPool(6), w.ready(withVolume), w.ready(withVolume)
	w.run(toRemember)
	w.destroy(stateful)
	w.cutOff(others[:3]...)
	w.run(time.Minute)
	w.comeBack(others[:3]...)
	w.run(time.Minute)
	w.restart()
	w.run(2 * time.Hour)
	w.destroy(later)
	w.run(toDelete + lifecycle.VolumeWait)
	w.expectKept(stateful, storage)
	w.expectDeleted(later, v1alpha1.EvidenceAbsent)
}

func TestAFailedRoundRestartsTheCountButNotTheHourOfAMassFailure(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	workers := w.readyPool(9)
	w.run(toRemember)
	w.destroy(workers[:3]...)
	w.run(30 * time.Minute)
	w.fleet.SetFault(doubles.Unavailable)
	w.run(20 * time.Minute)
	w.expectKept(workers[0], v1alpha1.ReasonSourceUnknown)
	approve(workers[0], v1alpha1.HoldMassFailure)
	w.run(interval)
	w.expectKept(workers[0], v1alpha1.ReasonSourceUnknown)

	w.fleet.SetFault(doubles.None)
	w.run(9 * time.Minute)
	w.expectDeleted(workers[0], v1alpha1.EvidenceAbsent)
	w.expectKept(workers[1], massFailure)
	w.run(5 * time.Minute)
	w.expectDeleted(workers[1], v1alpha1.EvidenceAbsent)
}

func TestANodeThatWasUnhealthyBeforeItDiedIsAskedAboutInTime(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.readyPool(3)
	sick := w.add(corev1.ConditionFalse, nil)
	w.run(2*time.Hour + time.Minute)
	w.destroy(sick)
	w.run(toDelete)
	w.expectDeleted(sick, v1alpha1.EvidenceAbsent)
}

func TestARepeatedFailoverTakesNoPlaceUnderTheRateLimit(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner+", stoppedMachines: Failover, limits: {deletionsPerHour: 3}")
	workers := w.readyPool(12)
	spares, failed := workers[:3], workers[3]
	w.run(toRemember)
	w.switchOff(spares...)
	w.run(24 * time.Hour)
	w.fleet.SetFault(doubles.Unavailable)
	w.run(21 * time.Minute)
	w.fleet.SetFault(doubles.None)
	w.run(toDelete)
	w.switchOff(failed)
	w.run(toDelete)
	for _, worker := range workers[:4] {
		w.expectFailedOver(worker)
	}
}

func TestTheRateLimitOutlives(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){"a restart": (*world).restart, "a new policy name": (*world).renamePolicy} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, hetzner+", stoppedMachines: Failover, limits: {deletionsPerHour: 2}")
			workers := w.readyPool(12)
			recovered, destroyed, third := workers[0], workers[1], workers[2]
			w.run(toRemember)
			w.switchOff(recovered)
			w.destroy(destroyed)
			w.run(toDelete)
			w.fleet.SetState(recovered.Number, doubles.Running)
			w.update(recovered, onBoot("second"))
			w.comeBack(recovered)
			w.run(toRemember)

			meanwhile(w)
			w.destroy(third)
			w.run(30 * time.Minute)
			w.expectKept(third, rateLimited)
			w.run(30 * time.Minute)
			w.expectDeleted(third, v1alpha1.EvidenceAbsent)
		})
	}
}

func TestANewBootDoesNotRefuteThatAMachineWasOff(t *testing.T) {
	for boot, refutes := range map[string]bool{"second": false, "first": true} {
		w, _ := newWorld(t, hclouddouble.Start, hetzner+", stoppedMachines: Failover")
		flaky := w.readyPool(6, onBoot("first"))[0]
		w.run(toRemember)
		w.switchOff(flaky)
		w.run(toDelete)
		w.fleet.SetFault(doubles.Unavailable)
		w.run(toDelete)
		w.update(flaky, onBoot(boot))
		w.comeBack(flaky)
		w.run(toRemember)
		w.cutOff(flaky)
		w.fleet.SetFault(doubles.None)
		w.run(time.Hour)
		if refutes {
			w.expectKept(flaky, v1alpha1.ReasonVerdictRefuted)
			continue
		}
		w.expectFailedOver(flaky)
		w.fleet.Remove(flaky.Number)
		w.run(time.Hour)
		w.expectDeleted(flaky, v1alpha1.EvidenceAbsent)
	}
}

func TestAFailoversTaintGoesInTimeThoughTheKubeletPostsNoStatus(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner+", stoppedMachines: Failover")
	workers := w.readyPool(12)
	started, renewing, stillOff := workers[0], workers[1], workers[2]
	w.run(toRemember)
	w.switchOff(started, renewing, stillOff)
	w.run(5*time.Hour + 25*time.Second)

	w.fleet.SetState(started.Number, doubles.Running)
	renewing.renewsAnyway = true
	w.run(tick + time.Second)
	if renewing.node.Marks.OutOfService {
		t.Errorf("the taint stays although the Lease is renewed: %s", renewing)
	}
	w.run(lifecycle.VolumeWait - tick)
	if started.node.Marks.OutOfService {
		t.Errorf("the taint stays although the machine runs: %s", started)
	}
	w.expectFailedOver(stillOff)
}

func TestRememberedMachinesOutliveTheirPolicy(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.readyPool(3, onTalos)
	destroyed := w.ready(onTalos, withVolume)
	w.run(toRemember)
	policies := w.policies
	w.setPolicies(nil)
	w.destroy(destroyed)
	w.run(time.Minute)
	w.setPolicies(policies)
	w.run(toDelete + lifecycle.VolumeWait)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
}

func TestASilenceThatIsMeantOrCostlyKeepsTheNode(t *testing.T) {
	const silenceExpected, managedElsewhere, optedOut = "SilenceExpected", "ManagedElsewhere", "OptedOut"
	label := func(key, value string) edit {
		return func(node *corev1.Node, _ *doubles.Machine) { node.Labels[key] = value }
	}
	annotation := func(key, value string) edit {
		return func(node *corev1.Node, _ *doubles.Machine) { node.Annotations = map[string]string{key: value} }
	}
	finalizer := func(name string) edit {
		return func(node *corev1.Node, _ *doubles.Machine) { node.Finalizers = []string{name} }
	}
	maintenance := func(status corev1.ConditionStatus) edit {
		return func(node *corev1.Node, _ *doubles.Machine) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "MaintenanceInProgress", Status: status})
		}
	}
	for name, test := range map[string]struct {
		marker edit
		// hold is empty if the Node goes.
		hold v1alpha1.Reason
		says string
	}{
		"OpenShift":                    {annotation("machine.openshift.io/machine", "openshift-machine-api/w"), managedElsewhere, "destroy the machine"},
		"TopoLVM":                      {finalizer("topolvm.io/node"), managedElsewhere, "TopoLVM delete the Node's volume claims"},
		"an older TopoLVM":             {finalizer("topolvm.cybozu.com/node"), managedElsewhere, "TopoLVM"},
		"an OpenYurt edge worker":      {label("openyurt.io/is-edge-worker", "true"), silenceExpected, "openyurt.io/is-edge-worker"},
		"an OpenYurt cloud worker":     {label("openyurt.io/is-edge-worker", "false"), "", ""},
		"OpenYurt's autonomy":          {annotation("node.beta.openyurt.io/autonomy", "true"), silenceExpected, "OpenYurt"},
		"OpenYurt's autonomy duration": {annotation("node.openyurt.io/autonomy-duration", "0"), silenceExpected, "OpenYurt"},
		"KubeEdge":                     {label("node-role.kubernetes.io/edge", ""), silenceExpected, "KubeEdge"},
		"maintenance":                  {maintenance(corev1.ConditionTrue), silenceExpected, "MaintenanceInProgress"},
		"maintenance that is over":     {maintenance(corev1.ConditionFalse), "", ""},
		"Scaleway's opt-out":           {label("k8s.scw.cloud/disable-lifecycle", "true"), optedOut, "Scaleway"},
		"Omni's opt-out":               {annotation("omni.sidero.dev/node-audit-skip", ""), optedOut, "Omni"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, byLease)
			w.readyPool(3)
			marked, plain := w.silent(test.marker), w.silent()
			w.run(time.Hour)
			w.expectDeleted(plain, v1alpha1.EvidencePresumed)
			if test.hold == "" {
				w.expectDeleted(marked, v1alpha1.EvidencePresumed)
				return
			}
			w.expectKept(marked, test.hold)
			if !strings.Contains(marked.String(), test.says) {
				t.Errorf("want %q in: %s", test.says, marked)
			}
		})
	}
}
