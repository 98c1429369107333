//go:build libvirt

package scenarios

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/libvirtdouble"
)

func TestLibvirtCleansUpAndFailsOverNodesWithNoID(t *testing.T) {
	w, _ := newWorld(t, libvirtdouble.Start, "sources: [{libvirt: {$secret}, matchBy: [Name]}], stoppedMachines: Failover, limits: {massFailurePercent: 100}")
	w.ready(onK3s)
	destroyed, off, paused := w.ready(onK3s), w.ready(onK3s), w.ready(onK3s)
	w.run(toRemember)
	w.destroy(destroyed)
	for m, state := range map[*member]doubles.State{off: doubles.Off, paused: doubles.Halted} {
		w.cutOff(m)
		w.fleet.SetState(m.Number, state)
	}
	w.run(2 * time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	if w.expectKept(paused, v1alpha1.ReasonMachineStopped); paused.tainted || !off.tainted || off.node == nil {
		t.Errorf("got %s and %s", paused, off)
	}
}
