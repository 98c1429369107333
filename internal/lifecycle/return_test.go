package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	returned = "Deleted 3/3 MachineReturned"
	restored = "Restored 3/3 Restored"
	rejoined = "Deleted 3/3 Rejoined"
	starting = "Deleted 3/3 KubeletStarted"
)

func kubeletRuns(f *fixture)         { f.kubeletRuns = true }
func kubeletStops(f *fixture)        { f.kubeletRuns = false }
func restoreManual(f *fixture)       { f.policy.Spec.Restore = v1alpha1.RestoreManual }
func withholdLeaseRights(f *fixture) { f.missingLeaseRights = []string{"patch leases"} }
func grantLeaseRights(f *fixture)    { f.missingLeaseRights = nil }

func announce(f *fixture) {
	f.events.Deleter, f.events.AnnouncedAt = "the other controller", f.now
}

func announceStart(f *fixture) {
	f.events.KubeletStart = lifecycle.KubeletStart{At: f.now, HeardAt: f.now}
}

func expireEvents(f *fixture) { f.events = lifecycle.NodeEvents{} }

// register has the machine boot, and register a Node with none of the old one's labels and taints.
func register(f *fixture) {
	f.namesake = newNode("worker", corev1.ConditionFalse, f.elapsed())
	f.namesake.UID, f.namesake.Status.NodeInfo.BootID = "worker-again", "boot-2"
}

func reinstall(f *fixture) { f.namesake.Status.NodeInfo.MachineID = "another disk" }

func dedicate(f *fixture) {
	f.node.Labels["team"] = "blue"
	f.node.Spec.Taints = append(f.node.Spec.Taints, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
}

func leaseWrites(want ...string) func(*fixture) {
	return func(f *fixture) { wantList(f, "the writes to the Lease", f.leaseWrites, want) }
}

func TestWhichLeasesAreKept(t *testing.T) {
	deleted := deletedAt(10 * minute)
	const removed = "Deleted NodeRemoved"
	run(t, map[string]story{
		"before our delete":         {until: hour, record: deletedAbsent, writes: deleted, also: leaseWrites("10m0s keep")},
		"not a destroyed machine's": {given: says(terminated), until: hour, record: "Deleted 3/3 MachineTerminated", writes: deleted, also: leaseWrites()},
		"after someone else's":      {given: after(minute, deleteNode), until: hour, record: removed, also: leaseWrites("1m0s keep")},
		"not after a drain":         {given: after(6*minute, cordonByHand, deleteNode), until: hour, record: "Deleted 1/3 NodeRemoved", also: leaseWrites()},
		"not a Ready Node's":        {given: after(minute, becomeReady, deleteNode), until: hour, record: removed, also: leaseWrites()},
		"not in a DryRun":           {given: after(minute, pause, deleteNode), until: hour, record: removed, also: leaseWrites()},
		"not while its watch fails": {
			given: after(minute, deleteNode, func(f *fixture) { f.leaseWatchFails = true }), until: hour, record: removed, also: leaseWrites(),
		},
		"again, if it is lost": {
			given: after(20*minute, func(f *fixture) { f.lease = nodes.Lease{} }), until: hour, record: deletedAbsent, writes: deleted,
			also: leaseWrites("10m0s keep", "20m0s keep"),
		},
		"handed back if the kubelet renews it at the last moment": {
			given: all(justBefore("keep", renewLease), after(10*minute)), until: 10*minute + second, record: "Watching 0/3 LeaseRenewing", writes: []string{"10m0s cordon", "10m0s uncordon"},
			also: leaseWrites("10m0s keep", "10m0s hand back"),
		},
		"handed back to a new machine": {
			given: after(20*minute, register, reinstall), until: hour, record: deletedAbsent, writes: deleted, also: leaseWrites("10m0s keep", "20m0s hand back"),
		},
	})
}

func TestWithoutTheLeaseOnlyAProvenAbsenceDeletes(t *testing.T) {
	run(t, map[string]story{
		"absent":             {given: withholdLeaseRights, until: hour, record: deletedAbsent, writes: deletedAt(10 * minute), also: leaseWrites()},
		"absent and refused": {given: func(f *fixture) { f.leaseRefused = true }, until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"presumed": {
			given: all(withholdLeaseRights, says(presumed)), until: hour, record: "Held 3/3 MissingPermission", message: "a wrong delete would go unseen",
		},
		"kept once the right is granted": {
			given: all(withholdLeaseRights, after(20*minute, grantLeaseRights)), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
			also: leaseWrites("20m0s keep"),
		},
	})
}

func TestAKubeletThatRenewsTheKeptLeaseGetsItsNodeBack(t *testing.T) {
	deleted, returns := deletedAt(10*minute), after(20*minute, kubeletRuns)
	withRestore := func(at string) []string { return append(deletedAt(10*minute), at+" restore") }
	run(t, map[string]story{
		"at the second renewal": {
			given: returns, until: hour, record: restored, writes: withRestore("20m20s"),
			also: all(refuted("machine-1"), leaseWrites("10m0s keep", "20m20s hand back")),
		},
		"days later":                    {given: after(60*hour, kubeletRuns), until: 61 * hour, record: restored, writes: withRestore("60h0m20s")},
		"under a time-out":              {given: all(says(presumed), returns), until: hour, record: restored, writes: withRestore("20m20s")},
		"after a restart":               {given: after(20*minute, renewLease, downUntil(30*minute), kubeletRuns), until: hour, record: restored, writes: withRestore("30m20s")},
		"not for one renewal":           {given: after(20*minute, renewLease), until: hour, record: deletedAbsent, writes: deleted},
		"nor for two far apart":         {given: all(after(20*minute, renewLease), after(30*minute, renewLease)), until: hour, record: deletedAbsent, writes: deleted},
		"not under Manual":              {given: all(restoreManual, returns), until: hour, record: returned, message: "kubectl node-cleanup restore worker", writes: deleted},
		"by hand":                       {given: all(restoreManual, returns, after(30*minute, restoreNode)), until: hour, record: restored, writes: deleted, also: refuted("machine-1")},
		"by hand, with no sign of life": {given: after(30*minute, restoreNode), until: hour, record: restored, writes: deleted, also: refuted()},
		"not while paused":              {given: all(returns, pause), until: hour, record: returned, writes: deleted},
		"once the pause ends": {
			given: all(returns, pause, after(30*minute, func(f *fixture) { f.policy.Annotations = nil })), until: hour, record: restored, writes: withRestore("30m0s"),
		},
		"refused": {
			given: all(returns, func(f *fixture) { f.restoreRefusal = "its podCIDR is taken" }),
			until: hour, record: returned, message: "It was not restored: its podCIDR is taken", writes: deleted,
		},
		"the report ends with the renewals": {given: all(restoreManual, returns, after(30*minute, kubeletStops)), until: hour, record: deletedAbsent, writes: deleted},
		"the report outlasts a restart": {
			given: all(restoreManual, returns, after(30*minute, downUntil(40*minute))), until: 40 * minute, record: returned, writes: deleted,
		},
		"a Node registers just before the restore": {
			given: all(returns, justBefore("read Node and Lease", register, reinstall)), until: hour, record: deletedAbsent, writes: deleted,
		},
		"a new kubelet is slow to register": {
			given: all(returns, announceStart), until: hour, record: starting, message: "registers a Node of its own", writes: deleted,
		},
		"it starts before a stopped operator has recorded the delete": {
			given: all(returns, announceStart, func(f *fixture) { f.record.Status.DeletedAt.Time = f.now.Add(time.Second) }),
			until: hour, record: starting, writes: deleted,
		},
		"nor once the event of its start has expired": {
			given: all(returns, announceStart, after(80*minute, expireEvents)), until: 2 * hour, record: starting, writes: deleted,
		},
		"the new kubelet registers at last": {
			given: all(returns, announceStart, after(30*minute, register, reinstall)), until: hour, record: deletedAbsent, writes: deleted,
		},
		"the new kubelet gives up, and the old one goes on later": {
			given: all(returns, announceStart, after(30*minute, kubeletStops), after(2*hour, expireEvents, kubeletRuns)),
			until: 3 * hour, record: restored, writes: withRestore("2h0m20s"),
		},
		"the old kubelet's start is heard of late": {
			given: all(returns, func(f *fixture) { f.events.KubeletStart = lifecycle.KubeletStart{At: at(-1001 * hour), HeardAt: f.now} }),
			until: hour, record: restored, writes: withRestore("20m20s"),
		},
		"a later Node of that name was deleted too": {given: all(returns, func(f *fixture) { f.succeeded = true }), until: hour, record: deletedAbsent, writes: deleted},
		"an earlier release had reported the machine": {
			given: after(20*minute, kubeletRuns, func(f *fixture) {
				f.record.Status.Reason, f.record.Status.Undo, f.lease = v1alpha1.ReasonMachineReturned, "", nodes.Lease{}
			}),
			until: hour, record: returned, message: "kubectl node-cleanup restore worker", writes: deleted,
		},
	})
}

func TestSomeoneElsesDeleteIsUndoneUnlessAPersonMayHaveMeantIt(t *testing.T) {
	const reported, undone = "Deleted DeletedByOther", "Restored Restored"
	restoredAt := func(elapsed time.Duration) change {
		return func(f *fixture) {
			f.node.Annotations[v1alpha1.AnnotationRestoredFrom], f.node.CreationTimestamp.Time = "an earlier record", at(elapsed)
		}
	}
	deletes := func(first ...change) change { return after(minute, all(first...), deleteNode, kubeletRuns) }
	atOnce := []string{"1m20s restore"}
	run(t, map[string]story{
		"it was silent":                   {given: deletes(), until: hour, record: undone, writes: atOnce},
		"it was silent, but went unseen":  {given: deletes(func(f *fixture) { f.wentUnseen = true }), until: hour, record: reported, message: "A person may have meant that"},
		"it was unhealthy":                {given: deletes(reportUnready), until: hour, record: reported, message: "kubectl node-cleanup restore worker"},
		"a cloud controller announced it": {given: deletes(reportUnready, announce), until: hour, record: undone, writes: atOnce},
		"the announcement came late": {
			given: all(after(minute, becomeReady, deleteNode), after(62*second, announce), after(70*second, kubeletRuns)), until: hour, record: undone, writes: []string{"1m30s restore"},
		},
		"it was Ready": {given: deletes(becomeReady), until: hour, record: "Deleted NodeRemoved"},
		"it was Ready, and a shield had refused an earlier delete": {
			given: all(announce, after(2*minute, becomeReady, deleteNode, kubeletRuns)), until: hour, record: "Deleted NodeRemoved",
		},
		"it was drained": {given: after(6*minute, cordonByHand, announce, deleteNode, kubeletRuns), until: hour, record: "Deleted 1/3 NodeRemoved"},
		"again, right after a restore": {
			given: deletes(restoredAt(0), announce), until: hour, record: reported,
			message: `by "the other controller", as its event says, so it is not restored by itself. To refuse a cloud controller's deletes, turn on the shield`,
		},
		"again, and the event has expired since": {
			given: all(deletes(restoredAt(0), announce), after(30*minute, expireEvents)), until: hour,
			record: reported, message: `by "the other controller"`,
		},
		"again, and then the machine boots": {
			given: all(dedicate, deletes(restoredAt(0), announce), after(30*minute, register)), until: hour,
			record: "Deleted Rejoined", message: "given back the label team, the taint dedicated", writes: []string{"30m0s give back"},
		},
		"again, much later": {given: deletes(restoredAt(-hour)), until: hour, record: undone, writes: atOnce},
	})
}

func TestAMachineThatRegistersAgainGetsWhatItsNodeHad(t *testing.T) {
	deleted := deletedAt(10 * minute)
	hasTeam := func(want string) func(*fixture) {
		return func(f *fixture) {
			if got := f.namesake.Labels["team"]; got != want || (len(f.namesake.Spec.Taints) > 0) != (want != "") {
				f.Errorf("the new Node has the team %q and the taints %v", got, f.namesake.Spec.Taints)
			}
		}
	}
	isOurMistake := func(want bool) func(*fixture) {
		return func(f *fixture) {
			if (f.status().ReturnedAt != nil) != want {
				f.Errorf("returnedAt is %v", f.status().ReturnedAt)
			}
		}
	}
	boots := all(dedicate, after(60*hour, register))
	givenBack := append(deletedAt(10*minute), "60h0m0s give back")
	run(t, map[string]story{
		"the same installation": {
			given: boots, until: 61 * hour, record: rejoined, message: "given back the label team, the taint dedicated", writes: givenBack,
			also: all(hasTeam("blue"), isOurMistake(true), refuted("machine-1")),
		},
		"only once": {
			given: all(boots, after(61*hour, func(f *fixture) { f.namesake.Labels, f.namesake.Spec.Taints = nil, nil })), until: 62 * hour,
			record: rejoined, writes: givenBack, also: hasTeam(""),
		},
		"a stopped machine that the policy deletes": {
			given: all(says(poweredOff), boots), until: 61 * hour, record: rejoined, writes: append([]string{"5m0s taint shutdown"}, givenBack...),
			also: all(hasTeam("blue"), isOurMistake(false), refuted()),
		},
		"under Manual":           {given: all(restoreManual, boots), until: 61 * hour, record: rejoined, message: "restore worker", writes: deleted, also: hasTeam("")},
		"not a new installation": {given: all(boots, reinstall), until: 61 * hour, record: deletedAbsent, writes: deleted, also: all(hasTeam(""), isOurMistake(false))},
		"not one that claims the old ids later": {
			given: all(boots, reinstall, after(61*hour, func(f *fixture) { f.namesake.Status.NodeInfo = f.departed.Status.NodeInfo })), until: 62 * hour,
			record: deletedAbsent, writes: deleted, also: hasTeam(""),
		},
		"not after a person's drain": {
			given: all(dedicate, after(6*minute, cordonByHand, deleteNode), after(hour, register)), until: 2 * hour, record: "Deleted 1/3 NodeRemoved", also: hasTeam(""),
		},
		"a Node that was made ahead of its kubelet": {
			given: all(boots, func(f *fixture) { f.namesake.Status = corev1.NodeStatus{} }, after(61*hour, register)), until: 62 * hour,
			record: rejoined, writes: append(deletedAt(10*minute), "61h0m0s give back"), also: hasTeam("blue"),
		},
		"a kubelet that had run on is reinstalled": {
			given: all(dedicate, restoreManual, after(20*minute, kubeletRuns), after(30*minute, register, reinstall)), until: hour,
			record: rejoined, message: "given nothing", writes: deleted, also: hasTeam(""),
		},
	})
}

func TestAK3sNodeThatWasReinstalledIsToldOfItsPassword(t *testing.T) {
	onK3s := func(f *fixture) { f.node.Status.NodeInfo.KubeletVersion = "v1.34.3+k3s1" }
	run(t, map[string]story{
		"k3s": {
			given: all(onK3s, says(running)), until: hour, record: "Watching 0/3 MachineRunning",
			message: `"Node password rejected" until its old Node is gone. Then run: kubectl delete node worker`,
		},
	})
}
