package lifecycle_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
)

func deletesClaims(f *fixture) {
	f.policy.Spec.DeleteLocalClaims = &v1alpha1.DeleteLocalClaims{StorageClasses: []string{"local-path"}}
}

func notReady(pod string) change {
	return func(f *fixture) { f.storage.pods[pod].Status.Conditions[0].Status = corev1.ConditionFalse }
}

func ready(pod string) change {
	return func(f *fixture) { f.storage.pods[pod].Status.Conditions[0].Status = corev1.ConditionTrue }
}

func editWAL(edit func(*leftovers.Volume)) change {
	return func(f *fixture) {
		// What has been read already does not change with it.
		f.storage.volumes = maps.Clone(f.storage.volumes)
		f.storage.volumes["pv-wal-db-1"] = new(*f.storage.volumes["pv-wal-db-1"])
		edit(f.storage.volumes["pv-wal-db-1"])
	}
}

func editSet(edit func(*appsv1.StatefulSet)) change { return func(f *fixture) { edit(f.storage.set) } }

func claimsDeletedAt(at string) []string {
	return append(deletedAt(10*minute), at+" retain", at+" delete data-db-1", at+" delete wal-db-1")
}

func leftoverNames(want ...string) func(*fixture) {
	return func(f *fixture) {
		var names []string
		for _, leftover := range f.status().Leftovers {
			names = append(names, leftover.Name)
		}
		wantList(f, "the leftovers", names, want)
	}
}

func isStranded(want bool) func(*fixture) {
	return func(f *fixture) {
		if got := f.status().StrandedSince != nil; got != want {
			f.Errorf("strandedSince is %v: %s", f.status().StrandedSince, f.status().Message)
		}
	}
}

func TestAStrandedPodIsNamedUntilItIsPutRight(t *testing.T) {
	deleted := deletedAt(10 * minute)
	const command = "The pod ns/db-1 is Pending, as it needs the local claim ns/data-db-1. Run: kubectl -n ns delete pvc data-db-1 wal-db-1. That gives up the data"
	mended := all(deleteClaim("data-db-1"), deleteClaim("wal-db-1"))
	run(t, map[string]story{
		"named":                       {given: database, until: hour, record: deletedAbsent, message: command, writes: deleted, also: all(leftoverNames("data-db-1", "wal-db-1"), isStranded(true))},
		"after someone else's delete": {given: all(database, after(minute, deleteNode)), until: hour, record: "Deleted NodeRemoved", message: command},
		"dropped once its claims are gone": {
			given: all(database, after(hour, mended)), until: hour + 3*minute, record: deletedAbsent, writes: deleted, also: all(leftoverNames(), isStranded(false)),
		},
		"dropped once the Node is back": {
			given: all(database, after(hour, restoreNode, func(f *fixture) { f.namesake.Labels = f.departed.Labels })), until: 2 * hour, record: restored, writes: deleted,
			also: all(leftoverNames(), isStranded(false)),
		},
		"the record outlasts its time":              {given: database, until: 3 * hour, record: deletedAbsent, message: command, writes: deleted},
		"and then goes":                             {given: all(database, after(3*hour, mended)), until: 4 * hour, writes: deleted},
		"a claim that no pod needs keeps no record": {given: all(database, func(f *fixture) { delete(f.storage.pods, "db-1") }), until: 3 * hour, writes: deleted},
		"thousands of claims": {
			given: all(database, func(f *fixture) {
				for i := range 3000 {
					f.storage.addClaim(fmt.Sprint("cache-", i), "worker")
				}
			}),
			until: 20 * minute, record: deletedAbsent, message: command, writes: deleted,
			also: func(f *fixture) {
				if status := f.status(); len(status.Leftovers) != leftovers.MaxListed || status.LeftoversOmitted != 3002-leftovers.MaxListed {
					f.Errorf("the record lists %d, and omits %d", len(status.Leftovers), status.LeftoversOmitted)
				}
			},
		},
	})
}

func TestLocalClaimsGoAGraceWindowAfterTheirNode(t *testing.T) {
	given := all(database, deletesClaims)
	retained := all(leftoverNames("pv-data-db-1", "pv-wal-db-1"), isStranded(false))
	killed := func(f *fixture) { f.storage.killedAfterOne = true }
	run(t, map[string]story{
		"absent":     {given: given, until: hour, record: deletedAbsent, writes: claimsDeletedAt("15m0s"), also: retained},
		"terminated": {given: all(given, says(terminated)), until: hour, record: "Deleted 3/3 MachineTerminated", writes: claimsDeletedAt("15m0s")},
		"retired": {
			given: all(given, says(unknown), after(10*minute, retire)), until: hour, record: "Deleted 1/1 Retired", writes: claimsDeletedAt("15m0s"),
		},
		"nobody is told meanwhile": {given: given, until: 14 * minute, record: deletedAbsent, writes: deletedAt(10 * minute), also: isStranded(false)},
		"once another replica is Ready": {
			given: all(given, notReady("db-0"), after(hour, ready("db-0"))), until: 2 * hour, record: deletedAbsent, writes: claimsDeletedAt("1h0m0s"), also: retained,
		},
		"before a higher replica that is stranded too": {
			given: all(given, notReady("db-2"), func(f *fixture) { f.others = f.others[:8] }), until: hour, record: deletedAbsent, writes: claimsDeletedAt("15m0s"),
		},
		"all of them after a kill, whatever has changed": {
			given: all(given, killed, justBefore("restart", notReady("db-0"), says(running), register)), until: hour, record: rejoined,
			writes: slices.Insert(claimsDeletedAt("15m0s"), 4, "15m0s give back"),
		},
		"but not while paused": {
			given: all(given, killed, func(f *fixture) { f.storage.readFailure = nil }, justBefore("restart", func(f *fixture) { f.storage.readFailure = errors.New("down") }),
				after(20*minute, pause, func(f *fixture) { f.storage.readFailure = nil })),
			until: 3 * hour, record: deletedAbsent, message: "the policy is paused", writes: claimsDeletedAt("15m0s")[:4],
		},
		"a person who is to approve is told of them": {given: all(given, manual), until: hour, record: "Held 3/3 AwaitingApproval", message: "these claims would go too"},
		"a DryRun shows them": {
			given: all(given, pause), until: hour, record: "Held 3/3 DryRun", message: "these claims would go too, one replica at a time and only while another is Ready: ns/data-db-1",
		},
	})
}

func TestEachConditionKeepsAllOfAPodsClaims(t *testing.T) {
	afterDelete := func(changes ...change) change { return after(11*minute, changes...) }
	approved := func(holds ...v1alpha1.Hold) change { return after(11*minute, approve(holds...)) }
	for name, test := range map[string]struct {
		given change
		why   string
	}{
		"only presumed gone":       {says(presumed), "not known to be destroyed (MachinePresumedGone)"},
		"only powered off":         {says(poweredOff), "not known to be destroyed (MachinePoweredOff)"},
		"superseded":               {says(superseded), "may run another Node"},
		"a doubt was approved":     {all(says(blind), approved(v1alpha1.HoldSourceBlind)), "in spite of a doubt about the source (SourceBlind)"},
		"deleted by someone else":  {after(6*minute, deleteNode), "someone else deleted the Node"},
		"it failed with many":      {all(says(terminated), massFailure), "the Node failed in a mass failure"},
		"many have failed since":   {afterDelete(massFailure), "the cluster is in a mass failure"},
		"a namesake has come":      {afterDelete(register, reinstall), "a Node of that name has existed since"},
		"a namesake came and went": {afterDelete(func(f *fixture) { f.succeeded = true }), "a Node of that name has existed since"},
		"its kubelet ran on":       {all(restoreManual, afterDelete(kubeletRuns), after(12*minute, kubeletStops)), "the kubelet has shown life"},
		"its Lease was renewed":    {afterDelete(renewLease), "Lease has been renewed"},
		"at the last moment":       {justBefore("retain", renewLease), "Lease has been renewed"},
		"paused":                   {afterDelete(pause), "the policy is paused"},
		"a right is missing":       {func(f *fixture) { f.storage.missingRights = []string{"delete persistentvolumeclaims"} }, "may not delete persistentvolumeclaims"},
		"a read fails":             {func(f *fixture) { f.storage.readFailure = errors.New("time-out") }, "a read failed: time-out"},

		"the last check fails":          {afterDelete(says(unknown)), "does not show the machine destroyed"},
		"the last check is unwitnessed": {afterDelete(says(unwitnessed)), "the last check is in doubt"},
		"the last check sees it, once":  {all(afterDelete(says(stopped)), after(16*minute, says(absent))), "a source has seen the machine"},
		"a retired machine runs":        {all(says(unknown), after(10*minute, retire), afterDelete(says(running))), "a source has seen the machine"},

		"no StatefulSet's":          {func(f *fixture) { f.storage.pods["db-1"].OwnerReferences = nil }, "no pod of a StatefulSet"},
		"an operator's":             {func(f *fixture) { f.storage.pods["db-1"].Labels = map[string]string{"cnpg.io/cluster": "db"} }, "no pod of a StatefulSet"},
		"one class is not listed":   {editWAL(func(v *leftovers.Volume) { v.StorageClass = "nvme" }), `the storage class "nvme" of wal-db-1`},
		"the class has changed":     {afterDelete(editWAL(func(v *leftovers.Volume) { v.StorageClass = "nvme" })), "another storage class now"},
		"pinned to a rack":          {all(func(f *fixture) { f.node.Labels["rack"] = "r1" }, editWAL(func(v *leftovers.Volume) { v.Terms = pinned("rack", "r1") })), "not tied to this one host"},
		"pinned to two hosts":       {afterDelete(editWAL(func(v *leftovers.Volume) { v.Terms = pinned(corev1.LabelHostname, "worker", "spare") })), "not tied to this one host"},
		"another Node fits":         {justBefore("read replica", func(f *fixture) { f.others[0].Labels[corev1.LabelHostname] = "worker" }), "fits the Node other-0"},
		"the set is deleted":        {afterDelete(editSet(func(s *appsv1.StatefulSet) { s.DeletionTimestamp = &metav1.Time{} })), "its StatefulSet is deleted"},
		"the set is scaled down":    {afterDelete(editSet(func(s *appsv1.StatefulSet) { s.Spec.Replicas = new(int32(1)) })), "no longer has the replica db-1"},
		"not from a template":       {editSet(func(s *appsv1.StatefulSet) { s.Spec.VolumeClaimTemplates = s.Spec.VolumeClaimTemplates[:1] }), "wal-db-1 is not from a volumeClaimTemplate"},
		"a claim was made anew":     {afterDelete(func(f *fixture) { f.storage.claims["wal-db-1"].UID = "new" }), "made it anew"},
		"a volume was made anew":    {afterDelete(editWAL(func(v *leftovers.Volume) { v.UID = "new" })), "also needs wal-db-1"},
		"just before the read":      {justBefore("read replica", editWAL(func(v *leftovers.Volume) { v.UID = "new" })), "no longer name each other"},
		"no other replica is Ready": {all(notReady("db-0"), notReady("db-2")), "no other replica is Ready"},
		"the others' Nodes have died": {
			afterDelete(func(f *fixture) {
				setReady(f.others[7], corev1.ConditionUnknown, at(-hour))
				setReady(f.others[8], corev1.ConditionUnknown, f.now)
			}), "no other replica is Ready",
		},
		"a lower replica is stranded":   {all(notReady("db-0"), func(f *fixture) { f.others = slices.Delete(f.others, 7, 8) }), "db-0 is not Ready"},
		"a higher one is being rebuilt": {notReady("db-2"), "db-2 is not Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, database, deletesClaims, test.given)
			// Some causes end the leftover itself, so the reason is looked for as time passes.
			var reasons []string
			for f.elapsed() < 20*minute {
				f.runUntil(f.elapsed() + 30*second)
				for _, leftover := range f.status().Leftovers {
					reasons = append(reasons, leftover.KeptBecause)
				}
			}
			if f.node != nil || len(f.storage.claims) != 6 {
				t.Errorf("want the Node deleted and every claim kept; the writes are %v", f.writes)
			}
			if said := strings.Join(slices.Compact(reasons), "; "); !strings.Contains(said, test.why) {
				t.Errorf("the record says %q, want %q in that", said, test.why)
			}
		})
	}
}
