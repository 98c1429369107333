package lifecycle_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

func renewLeaseWithAWrongClock(f *fixture) {
	f.lease.RenewTime = f.now.Add(-9 * time.Hour)
	f.lease.Written = f.now
}

func TestARetirementWatchesALeaseThatWasRenewedSinceTheSilence(t *testing.T) {
	retired := all(says(notMine), after(2*minute, renewLeaseWithAWrongClock, retire))
	run(t, map[string]story{
		"it stands still": {given: retired, until: hour, record: "Deleted 1/1 Retired", writes: deletedAt(2*minute + 40*second)},
		"it is renewed again": {
			given: all(retired, after(2*minute+10*second, renewLeaseWithAWrongClock)), until: 3 * minute,
			record: "Watching 0/3 LeaseRenewing", message: "retirement is void",
		},
	})
}

func TestARetirementBesideOtherEvidence(t *testing.T) {
	const whoAndWhy = `ada retired the Node, because "scrapped"`
	failover := func(f *fixture) { f.policy.Spec.StoppedMachines = v1alpha1.Failover }
	lastControlPlane := func(f *fixture) { makeControlPlane(f.node) }
	run(t, map[string]story{
		"a tombstone outweighs it, and the record still names the person": {
			given: all(says(terminated), after(2*minute, retire)), until: hour, record: "Deleted 1/1 MachineTerminated", message: whoAndWhy, writes: deletedAt(2 * minute),
		},
		"a machine that runs another Node gets no taint": {
			given: all(says(superseded), attachVolume, after(2*minute, retire)), until: hour, record: "Deleted 1/1 Superseded", message: whoAndWhy, writes: deletedAt(2 * minute),
		},
		"it ends a failover with a delete": {
			given: all(failover, says(poweredOff), after(20*minute, retire)), until: hour, record: "Deleted 1/1 Retired",
			writes: []string{"5m0s taint shutdown", "10m0s taint out-of-service", "20m0s cordon", "20m0s untaint out-of-service", "20m0s delete"},
		},
		"the last control plane stays": {given: all(lastControlPlane, after(2*minute, retire)), until: hour, record: "Held 1/1 ControlPlane"},
	})
}

func TestWhenARetirementStands(t *testing.T) {
	for name, test := range map[string]struct {
		given           change
		stands, weighed bool
	}{
		"there is no record":       {},
		"there is no retirement":   {given: after(6 * minute)},
		"the operator has yet to":  {given: retire, stands: true},
		"it is held":               {given: all(optOut, retire, after(minute)), stands: true, weighed: true},
		"the Lease was renewed":    {given: all(renewLease, retire, after(6*minute))},
		"the Node has booted":      {given: all(retire, func(f *fixture) { f.node.Status.NodeInfo.BootID = "boot-2" })},
		"the Node has failed anew": {given: all(retire, downUntil(minute), reportUnready)},
	} {
		f := newFixture(t, test.given)
		stands := lifecycle.StandingRetirement(f.record, summary(f.node)) != nil
		weighed := f.record != nil && lifecycle.WeighedRetirement(f.record) != nil
		if stands != test.stands || weighed != test.weighed {
			t.Errorf("%s: it stands: %t; it is weighed: %t", name, stands, weighed)
		}
	}
}

func TestTheHoldsThatASilentNodeWouldHave(t *testing.T) {
	for name, test := range map[string]struct {
		given change
		want  []v1alpha1.Hold
	}{
		"none":                            {},
		"a mass failure, with no record":  {massFailure, []v1alpha1.Hold{v1alpha1.HoldMassFailure}},
		"a doubt, during the count":       {all(says(hostAnswers), after(6*minute)), []v1alpha1.Hold{v1alpha1.HoldHostAnswers}},
		"volumes that were moved by hand": {all(says(timing), attachVolume, after(6*minute, detachVolume)), []v1alpha1.Hold{v1alpha1.HoldStorage}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given)
			snapshot := f.snapshot()
			snapshot.Node = summary(f.node)
			snapshot.Record = f.record
			wantList(f, "the holds", v1alpha1.HoldNames(lifecycle.HoldsIfGone(snapshot, v1alpha1.EvidencePresumed)), test.want)
		})
	}
}

func TestAnAnswerIsWeighedAsTheRecordWouldShowIt(t *testing.T) {
	for want, given := range map[existence.Outcome]change{
		existence.Waiting:  nil,
		existence.Replaced: successor(minute),
		existence.Retired:  retire,
	} {
		f := newFixture(t, onMetal, given)
		snapshot := f.snapshot()
		snapshot.Node = summary(f.node)
		snapshot.Record = f.record
		snapshot.Answer = &existence.Answer{Sources: []v1alpha1.SourceVerdict{timing}, Indirect: f.indirect}
		if got := existence.Decisive(lifecycle.Verdicts(snapshot)); got.Outcome != want {
			t.Errorf("got %+v, want %s", got, want.Reason())
		}
	}
}
