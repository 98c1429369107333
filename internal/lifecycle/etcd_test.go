package lifecycle_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// etcdMember makes the Node a Talos control plane with the member a1, under a policy that removes members.
func etcdMember(f *fixture) {
	all(controlPlane, deleteControlPlanes)(f)
	f.node.Status.NodeInfo.OSImage, f.policy.Spec.EtcdMemberRemoval, f.etcd.ID = "Talos (v1.11.0)", &v1alpha1.EtcdMemberRemoval{}, "a1"
}

func etcdMemberAnswers(f *fixture) { f.etcd.Blocked = "the member still answers" }

func TestEtcdMemberIsRemovedOnlyBeyondDoubtAndBeforeTheDelete(t *testing.T) {
	removed := []string{"10m0s cordon", "10m0s remove etcd member a1", "10m0s delete"}
	slowProbe := justBefore("last check", justBefore("read etcd", func(f *fixture) { f.now = f.now.Add(45 * second) }))
	run(t, map[string]story{
		"absent":       {given: etcdMember, until: hour, record: deletedAbsent, message: "Its etcd member a1 was removed", writes: removed},
		"terminated":   {given: all(etcdMember, says(terminated)), until: hour, record: "Deleted 3/3 MachineTerminated", writes: removed},
		"already left": {given: all(etcdMember, func(f *fixture) { f.etcd.ID = "" }), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"not asked for": {
			given: all(etcdMember, func(f *fixture) { f.policy.Spec.EtcdMemberRemoval = nil }), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"not Talos": {
			given: all(etcdMember, func(f *fixture) { f.node.Status.NodeInfo.OSImage = "Debian" }), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"a worker": {
			given: all(etcdMember, func(f *fixture) { clear(f.node.Labels) }), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"after a slow probe, the delete needs a new answer": {
			given: all(etcdMember, slowProbe), until: 11 * minute, record: deletedAbsent,
			writes: []string{"10m0s cordon", "10m45s remove etcd member a1", "10m45s delete"},
			also:   askedAt(5*minute, 450*second, 10*minute, 10*minute, 10*minute+45*second),
		},
		"it answers at the last check": {
			given: all(etcdMember, justBefore("last check", etcdMemberAnswers)), until: hour, record: "Held 3/3 EtcdMember",
			writes: []string{"10m0s cordon", "10m0s uncordon"},
		},
		"the Lease is renewed during the removal": {
			given: all(etcdMember, justBefore("remove etcd member a1", renewLease)), until: 10 * minute, record: "Watching 0/3 LeaseRenewing",
			writes: []string{"10m0s cordon", "10m0s remove etcd member a1", "10m0s uncordon"},
		},
		"a new member takes its place": {
			given: all(etcdMember, justBefore("remove etcd member a1", justBefore("read etcd", sourceHangs, func(f *fixture) { f.etcd.ID = "b2" }))),
			until: 10 * minute, record: "Watching 0/3 MachineReplaced", message: "A new etcd member",
			writes: []string{"10m0s cordon", "10m0s remove etcd member a1", "10m0s uncordon"},
		},
		"only powered off": {
			given: all(etcdMember, says(poweredOff)), until: hour, record: "Held 3/3 EtcdMember", writes: []string{"5m0s taint shutdown"},
		},
		"presumed, with only the Node approved": {
			given: all(etcdMember, says(presumed), after(11*minute, approve(v1alpha1.HoldControlPlane))), until: hour, record: "Held 3/3 EtcdMember",
		},
		"presumed, with both approved": {
			given: all(etcdMember, says(presumed), after(11*minute, approve(v1alpha1.HoldControlPlane, v1alpha1.HoldEtcdMember))),
			until: hour, record: "Deleted 3/3 MachinePresumedGone", writes: []string{"11m0s cordon", "11m0s remove etcd member a1", "11m0s delete"},
		},
	})
}
