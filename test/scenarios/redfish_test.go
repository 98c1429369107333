package scenarios

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
)

const (
	noMassFailure   = "limits: {massFailurePercent: 100}, "
	redfishAndLease = noMassFailure + "sources: [{redfish: {$secret}}, {lease: {silentFor: 1h}}]"
	failingOver     = "stoppedMachines: Failover, "
)

func (w *world) expectNeverTainted(members ...*member) {
	w.t.Helper()
	for _, m := range members {
		if m.tainted {
			w.t.Errorf("%s was tainted: %s", m.Name, m)
		}
	}
}

// saidBy returns one source's verdict in the member's record.
func (m *member) saidBy(source string) v1alpha1.SourceVerdict {
	for _, verdict := range m.record.Status.Sources {
		if verdict.Source == source {
			return verdict
		}
	}
	return v1alpha1.SourceVerdict{}
}

func (w *world) isTied(m *member) bool {
	return slices.ContainsFunc(w.builder.Memory.Recall(w.nodes.Nodes()).All(m.node), func(i existence.Identity) bool { return i.PowerOnly })
}

func TestOnlyAnUnrackedServerGoesAfterTheTimeOut(t *testing.T) {
	w, _ := newWorld(t, redfishdouble.Start, redfishAndLease)
	w.ready()
	unracked, hung, off, paused := w.ready(), w.ready(), w.ready(), w.ready()
	offFromTheStart := w.silent(in(doubles.Off))
	w.run(toRemember)
	w.destroy(unracked)
	w.switchOff(off)
	w.fleet.SetState(paused.Number, doubles.Halted)
	w.cutOff(hung, paused)

	w.run(59 * time.Minute)
	w.expectKept(unracked, v1alpha1.ReasonAwaitingTimeout)
	if said := unracked.saidBy("redfish"); said.Verdict != v1alpha1.VerdictNotMine || !strings.Contains(said.Message, "the call failed") {
		t.Errorf("got %+v", said)
	}
	w.run(toDelete)
	w.expectDeleted(unracked, v1alpha1.EvidencePresumed)

	w.run(6 * time.Hour)
	w.expectKept(hung, v1alpha1.ReasonMachineRunning)
	w.expectKept(paused, v1alpha1.ReasonMachineExists)
	w.expectKept(off, v1alpha1.ReasonMachineStopped)
	w.expectKept(offFromTheStart, v1alpha1.ReasonMachineStopped)
	w.expectNeverTainted(w.members...)
}

func TestOnlyAServerThatIsOffAndWasTiedIsFailedOver(t *testing.T) {
	w, site := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	w.ready()
	off, hung, poweringOff, swapped := w.ready(), w.ready(), w.ready(), w.ready()
	neverTied := w.silent(in(doubles.Off))
	w.run(toRemember)
	w.runWithoutOperator(time.Minute)
	site.Of(poweringOff.Number).SetQuirks(redfishdouble.Quirks{EditSystem: func(s map[string]any) { s["PowerState"] = "PoweringOff" }})
	site.Of(swapped.Number).SetQuirks(redfishdouble.Quirks{EditSystem: func(s map[string]any) { s["UUID"] = doubles.NewMachine(1).UUID }})
	w.switchOff(off, swapped)
	w.cutOff(hung, poweringOff)

	w.run(toDelete)
	w.expectFailedOver(off)
	w.expectNeverTainted(hung, poweringOff, swapped, neverTied)
	w.run(2 * time.Hour)
	w.expectFailedOver(off)
	w.expectKept(poweringOff, v1alpha1.ReasonMachineExists)
	w.expectKept(neverTied, v1alpha1.ReasonMachineStopped)
	w.expectDeleted(swapped, v1alpha1.EvidencePresumed)
}

func TestTheTaintWaitsForOneMoreReadOfTheBMC(t *testing.T) {
	w, site := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	w.ready()
	started := w.ready()
	w.run(toRemember)
	const confirmations = 3
	before := site.Of(started.Number).Traffic().Requests
	site.Of(started.Number).SetQuirks(redfishdouble.Quirks{EditSystem: func(s map[string]any) {
		if site.Of(started.Number).Traffic().Requests-before <= confirmations {
			s["PowerState"] = "Off"
		}
	}})
	w.cutOff(started)
	w.run(9 * time.Minute)
	w.expectKept(started, v1alpha1.ReasonMachinePoweredOff)
	w.run(time.Minute + tick)
	w.expectKept(started, v1alpha1.ReasonMachineRunning)
	w.expectNeverTainted(started)
}

func TestABMCIsItsOwnWitness(t *testing.T) {
	w, _ := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	off, unreachable := w.ready(), w.ready()
	w.run(toRemember)
	w.fleet.Remove(unreachable.Number)
	w.switchOff(off)
	w.run(toDelete)
	w.expectFailedOver(off)

	w.run(2 * time.Hour)
	health, _ := w.engine.Health("pool")
	if problems := health.Problems(); len(problems) > 0 {
		t.Errorf("got %+v", problems)
	}
}

func TestATieOutlastsABMCThatCannotBeRead(t *testing.T) {
	w, site := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	w.ready()
	m := w.ready()
	w.run(toRemember)
	w.fleet.SetFault(doubles.Unavailable)
	w.run(2 * time.Hour)
	// With a new password, the source knows as little of each BMC as after a restart.
	site.Rotate()
	w.setPolicies(w.policies)
	w.run(2 * time.Hour)

	w.fleet.SetFault(doubles.None)
	w.switchOff(m)
	w.run(toDelete)
	w.expectFailedOver(m)
}

func TestABMCThatSaysOffOfALiveNodeLosesItsTie(t *testing.T) {
	w, _ := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	off, lying := w.ready(), w.ready()
	w.ready()
	w.run(toRemember)
	w.fleet.SetState(lying.Number, doubles.Off)
	w.run(time.Hour + toRemember)
	if w.isTied(lying) {
		t.Error("the BMC is still tied")
	}
	w.cutOff(lying)
	w.switchOff(off)
	w.run(2 * time.Hour)
	w.expectFailedOver(off)
	w.expectKept(lying, v1alpha1.ReasonMachineStopped)
	w.expectNeverTainted(lying)
}

func TestAReinstalledServersBMCPassesToItsNewNode(t *testing.T) {
	w, _ := newWorld(t, redfishdouble.Start, failingOver+redfishAndLease)
	w.ready()
	old := w.ready()
	w.run(toRemember)
	w.cutOff(old)
	w.run(time.Minute)
	successor := w.ready(registeredJustNow(w), func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.NodeInfo.SystemUUID = old.UUID
		node.Status.Addresses = old.object.Status.Addresses
	})
	w.fleet.Remove(successor.Number)
	w.run(toRemember)
	if !w.isTied(successor) {
		t.Error("the new Node waits for the old one to go")
	}
	w.run(toDelete)
	w.expectDeleted(old, v1alpha1.EvidenceAbsent)

	w.fleet.SetState(old.Number, doubles.Off)
	w.cutOff(successor)
	w.run(toDelete)
	w.expectFailedOver(successor)
}

func TestRedfishAloneKeepsANodeWhoseBMCIsGone(t *testing.T) {
	w, _ := newWorld(t, redfishdouble.Start, "sources: [{redfish: {$secret}}]")
	w.ready()
	unracked := w.ready()
	w.run(toRemember)
	w.destroy(unracked)
	w.run(6 * time.Hour)
	w.expectKept(unracked, v1alpha1.ReasonNoSource)
	if got := unracked.String(); !strings.Contains(got, "the call failed") || !strings.Contains(got, "lease") {
		t.Errorf("got %s", got)
	}
}

func TestRedfishLeavesACloudItsRememberedMachines(t *testing.T) {
	const sources = "sources: [{redfish: {secretRef: {name: bmcs}}}, {hcloud: {$secret}, matchBy: [Name]}]"
	w, cloud := newWorld(t, hclouddouble.Start, noMassFailure+sources)
	site := redfishdouble.Start(w.fleet)
	t.Cleanup(site.Close)
	w.builder.Secret = func(_ context.Context, name string) (*corev1.Secret, error) {
		if name == "bmcs" {
			return &corev1.Secret{Data: site.Secret()}, nil
		}
		return &corev1.Secret{Data: cloud.Secret()}, nil
	}
	w.ready(onK3s)
	destroyed := w.ready(onK3s)
	w.run(toRemember)
	if !w.isTied(destroyed) {
		t.Error("the BMC was not tied")
	}
	w.destroy(destroyed)
	w.run(toDelete)
	// A miss by name alone would only be Presumed.
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
}

func TestEachOfTwoListsOfBMCsFailsOverItsOwnServers(t *testing.T) {
	const sources = "sources: [{redfish: {secretRef: {name: first}}}, {redfish: {secretRef: {name: second}}}]"
	w, site := newWorld(t, redfishdouble.Start, failingOver+noMassFailure+sources)
	w.ready()
	servers := map[string]*member{"first": w.ready(), "second": w.ready()}
	w.builder.Secret = func(_ context.Context, name string) (*corev1.Secret, error) {
		data := site.Secret()
		header, _, _ := strings.Cut(string(data["bmcs.yaml"]), "bmcs:")
		data["bmcs.yaml"] = []byte(header + "bmcs: [" + site.Of(servers[name].Number).URL() + "]")
		return &corev1.Secret{Data: data}, nil
	}
	w.run(toRemember)
	w.switchOff(servers["first"], servers["second"])
	w.run(toDelete)
	w.expectFailedOver(servers["first"])
	w.expectFailedOver(servers["second"])
}
