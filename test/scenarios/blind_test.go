package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

func (w *world) readyPool(size int, edits ...edit) []*member {
	pool := make([]*member, size)
	for i := range pool {
		pool[i] = w.ready(edits...)
	}
	return pool
}

// comeBack has the Nodes' kubelets report Ready now.
func (w *world) comeBack(members ...*member) {
	for _, m := range members {
		m.object.Status.Conditions[0].Status = corev1.ConditionTrue
		w.update(m, changedJustNow(w))
	}
}

// restart stops the operator for a moment, after which it reads its Secret again.
func (w *world) restart() { w.runWithoutOperator(tick) }

// approve lifts those holds, as the command does. The operator learns of it at the Node's next pass.
func approve(m *member, holds ...v1alpha1.Hold) { m.record.Spec.ApprovedHolds = holds }

func (w *world) expectUntainted(m *member) {
	w.t.Helper()
	if m.tainted {
		w.t.Errorf("%s was tainted out of service: %s", m.Name, m)
	}
}

func TestANodeThatOutlivesAMissBetweenSurveysIsKept(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	destroyed := w.readyPool(6)[0]
	w.run(toRemember)
	foreign := w.ready(withVolume, registeredJustNow(w))
	w.fleet.Remove(foreign.Number)
	w.run(4 * time.Minute)

	w.cutOff(foreign)
	w.destroy(destroyed)
	w.run(time.Hour)
	w.expectKept(foreign, v1alpha1.ReasonVerdictRefuted)
	w.expectUntainted(foreign)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
}

func TestAMissBetweenSurveysShowsABlindSourceOnceTheNodeIsNoLongerNew(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	destroyed := w.readyPool(6)[0]
	w.run(toRemember)
	foreign := w.ready(registeredJustNow(w))
	w.fleet.Remove(foreign.Number)
	w.run(20 * time.Minute)
	w.destroy(destroyed)
	w.run(toDelete)
	w.expectKept(destroyed, v1alpha1.ReasonSourceBlind)

	w.fleet.Put(foreign.Machine)
	w.run(time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
}

func TestAProviderThatIsSlowToListANewMachineRefutesNothingForLong(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.readyPool(6)
	w.run(toRemember)
	late := w.ready(registeredJustNow(w))
	w.fleet.Remove(late.Number)
	w.run(2 * time.Minute)
	w.fleet.Put(late.Machine)
	w.run(10 * time.Minute)
	w.destroy(late)
	w.run(toDelete)
	w.expectDeleted(late, v1alpha1.EvidenceAbsent)
}

func TestATwinProjectWithTheSameNamesIsBlind(t *testing.T) {
	w, cloud := newWorld(t, hclouddouble.Start, hetznerByName)
	workers := w.readyPool(4, onK3s)
	cutOff, destroyed := w.ready(onK3s, withVolume), w.ready(onK3s)
	w.run(toRemember)
	w.destroy(destroyed)
	w.cutOff(cutOff)

	// The token of the twin project shows other servers, which have the workers' names and addresses.
	w.restart()
	cloud.Rotate()
	w.fleet.Remove(cutOff.Number)
	for _, worker := range workers {
		twin := worker.Machine
		twin.Number += 1000
		w.fleet.Remove(worker.Number)
		w.fleet.Put(twin)
	}
	w.run(3 * time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonSourceBlind)
	w.expectUntainted(cutOff)

	w.restart()
	cloud.Rotate()
	w.fleet.Put(cutOff.Machine)
	for _, worker := range workers {
		w.fleet.Remove(worker.Number + 1000)
		w.fleet.Put(worker.Machine)
	}
	w.run(time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
	if destroyed.node != nil {
		t.Errorf("%s should be deleted once the Secret is right: %s", destroyed.Name, destroyed)
	}
}

func TestANodeThatComesBackDoesNotAdoptATwinProjectsMachine(t *testing.T) {
	w, cloud := newWorld(t, hclouddouble.Start, hetznerByName)
	only := w.ready(onK3s, onBoot("first"))
	w.run(toRemember)
	w.cutOff(only)

	w.restart()
	cloud.Rotate()
	twin := only.Machine
	twin.Number += 1000
	w.fleet.Remove(only.Number)
	w.run(time.Hour)
	w.comeBack(only)
	w.run(time.Minute)
	w.fleet.Put(twin)
	w.run(3 * time.Hour)

	w.cutOff(only)
	w.fleet.Remove(twin.Number)
	w.run(3 * time.Hour)
	if only.node == nil {
		t.Errorf("%s went with a machine of the twin project", only.Name)
	}
}

func TestANodeFoundOnlyByNameIsNoWitnessForAMissByID(t *testing.T) {
	w, cloud := newWorld(t, hclouddouble.Start, hetznerByName)
	// Each name matches two servers, so no machine is remembered for this Node.
	unclear := w.ready(onK3s)
	w.newNamesake(unclear)
	remembered, neverSeen := w.ready(onK3s), w.ready(onK3s)
	w.fleet.SetState(neverSeen.Number, doubles.Off)
	w.cutOff(neverSeen)
	w.run(time.Hour)

	w.restart()
	cloud.Rotate()
	w.destroy(remembered)
	w.fleet.Remove(neverSeen.Number)
	w.run(time.Hour)
	w.expectKept(remembered, v1alpha1.ReasonUnwitnessed)
	w.expectDeleted(neverSeen, v1alpha1.EvidencePresumed)
}

func TestANodeThatRefutedAVerdictWaitsForAPersonWhenItDies(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	destroyed := w.readyPool(6)[0]
	refuter := w.ready(withVolume)
	w.run(toRemember)
	w.destroy(refuter)
	w.run(6 * time.Minute)
	w.comeBack(refuter)
	w.run(time.Minute)

	w.destroy(refuter, destroyed)
	w.run(time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.expectKept(refuter, v1alpha1.ReasonVerdictRefuted)
	status := refuter.record.Status
	if status.Phase != v1alpha1.PhaseHeld || status.WaitingSince == nil {
		t.Fatalf("it should wait for a person: %s", refuter)
	}

	approve(refuter, status.Holds...)
	w.run(time.Hour)
	w.expectDeleted(refuter, v1alpha1.EvidencePresumed)
	w.expectUntainted(refuter)
}
