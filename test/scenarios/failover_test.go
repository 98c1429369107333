package scenarios

import (
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
)

func TestOnlyAMachineThatIsOffAndKnownByItsIDIsFailedOver(t *testing.T) {
	w, _ := newWorld(t, openstackdouble.Start, "stoppedMachines: Failover, limits: {massFailurePercent: 100}, sources: [{openstack: {$secret}, matchBy: [Name]}]")
	w.ready()
	remembered, byID := w.ready(onK3s), w.silent(in(doubles.Off))
	paused, cutOff, byName := w.silent(in(doubles.Halted)), w.silent(), w.silent(onK3s, in(doubles.Off))
	w.run(toRemember)
	w.fleet.SetState(remembered.Number, doubles.Off)
	w.cutOff(remembered)
	w.run(24 * time.Hour)
	for m, want := range map[*member]bool{remembered: true, byID: true, paused: false, cutOff: false, byName: false} {
		if m.node == nil || m.tainted != want || m.node.Marks.OutOfService != want || m.node.Cordoned {
			t.Errorf("%s was tainted: %t; %s", m.Name, m.tainted, m)
		}
	}
	if !strings.Contains(byName.String(), "not known by its id") {
		t.Errorf("got %s", byName)
	}
}

func TestOnlyHardEvidenceTakesTheFastTrack(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "fastTrack: {notReadyFor: 5s, graceWindow: 20s}, sources: [{aws: {$secret, regions: ["+awsdouble.Region+"]}, matchBy: [Name]}]")
	w.ready(onK3s)
	terminated, byName := w.ready(), w.dead(onK3s, changedJustNow(w))
	w.run(time.Minute)
	w.fleet.SetState(terminated.Number, doubles.Terminated)
	w.cutOff(terminated)
	w.run(30 * time.Second)
	w.expectDeleted(terminated, v1alpha1.EvidenceTerminated)
	w.run(8 * time.Minute)
	w.expectKept(byName, v1alpha1.ReasonMachinePresumedGone)
	w.run(time.Minute)
	w.expectDeleted(byName, v1alpha1.EvidencePresumed)
}
