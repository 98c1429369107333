package lifecycle_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

const firmwareUUID = "4c4c4544-0042-3510-8052-b4c04f333232"

var hostAnswers = doubted(presumed, v1alpha1.ReasonHostAnswers)

// onMetal gives the Node a firmware UUID and an address, and a source that is no inventory.
func onMetal(f *fixture) {
	f.node.Status.NodeInfo.SystemUUID = firmwareUUID
	f.node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
	f.indirect = []string{"cloud"}
}

// successor adds a Ready Node on the same machine, which registered at that time after a boot.
func successor(created time.Duration, edits ...func(*corev1.Node)) change {
	return func(f *fixture) {
		node := newNode(fmt.Sprint("successor-", len(f.others)), corev1.ConditionTrue, max(created, f.elapsed()))
		node.CreationTimestamp = metav1.NewTime(at(created))
		node.Status.NodeInfo.SystemUUID, node.Status.NodeInfo.BootID = firmwareUUID, "boot-2"
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
		for _, edit := range edits {
			edit(node)
		}
		f.others = append(f.others, node)
	}
}

func TestAReinstalledMachinesOldNodeWaitsForNoTimeOut(t *testing.T) {
	const waiting, superseded = "Watching 0/3 AwaitingTimeout", "Deleted 3/3 Superseded"
	sameBoot := func(node *corev1.Node) { node.Status.NodeInfo.BootID = "boot-1" }
	timingOut := all(onMetal, says(timing))
	reinstalled := func(edits ...func(*corev1.Node)) change {
		return all(timingOut, after(2*minute, successor(2*minute, edits...)))
	}
	evidence := func(want v1alpha1.Evidence) func(*fixture) {
		return func(f *fixture) {
			if got := f.status().Evidence; got != want {
				f.Errorf("the evidence is %s, want %s", got, want)
			}
		}
	}
	run(t, map[string]story{
		"in the usual times": {
			given: reinstalled(), until: hour, record: superseded, message: "has its systemUUID and its address 192.0.2.1", writes: deletedAt(10 * minute),
			also: evidence(v1alpha1.EvidenceAbsent),
		},
		"with no source":         {given: all(reinstalled(), says(notMine)), until: hour, record: superseded, writes: deletedAt(10 * minute)},
		"although a BMC says On": {given: all(reinstalled(), says(running)), until: hour, record: superseded, writes: deletedAt(10 * minute)},
		"after the checks have slowed down": {
			given: all(onMetal, says(running), after(3*hour+minute, successor(3*hour+minute))), until: 4 * hour, record: superseded, writes: deletedAt(3*hour + 375*second),
		},
		"its volumes are not detached by force": {given: all(attachVolume, reinstalled()), until: hour, record: superseded, writes: deletedAt(10 * minute)},
		"it is no part of a mass failure":       {given: all(massFailure, attachVolume, reinstalled()), until: hour, record: superseded, writes: deletedAt(10 * minute)},
		"renamed with no boot":                  {given: reinstalled(sameBoot), until: hour, record: superseded, writes: deletedAt(10 * minute), also: evidence(v1alpha1.EvidencePresumed)},
		"and so still writing":                  {given: all(attachVolume, reinstalled(sameBoot)), until: hour, record: "Held 3/3 Storage"},
		"registered before the Node was marked": {given: all(timingOut, successor(-40*second)), until: hour, record: superseded, writes: deletedAt(10 * minute)},
		"but not before its last heartbeat":     {given: all(timingOut, successor(-70*second)), until: hour, record: waiting},
		"not a clone at another address": {
			given: reinstalled(func(node *corev1.Node) { node.Status.Addresses[0].Address = "192.0.2.2" }), until: hour, record: waiting,
		},
		"not another machine at the address": {
			given: reinstalled(func(node *corev1.Node) { node.Status.NodeInfo.SystemUUID = "5c4c4544-0042-3510-8052-b4c04f333232" }), until: hour, record: waiting,
		},
		"not a successor that is NotReady": {given: reinstalled(func(node *corev1.Node) { setReady(node, corev1.ConditionFalse, at(0)) }), until: hour, record: waiting},
		"not where clones share both":      {given: all(successor(-hour), reinstalled()), until: hour, record: waiting},
		"not while an inventory sees its machine": {
			given: all(reinstalled(), says(running), func(f *fixture) { f.indirect = nil }), until: hour, record: "Watching 0/3 MachineRunning",
		},
		"not if a controller would destroy the machine": {
			given: all(annotate("cluster.x-k8s.io/machine", "m"), func(f *fixture) { f.policy.Spec.ManagedNodes = v1alpha1.Delete }, reinstalled()),
			until: hour, record: "Held 3/3 ManagedElsewhere", message: "runs another Node now",
		},
	})
}

func TestAHostThatAnswersHoldsItsNode(t *testing.T) {
	const held = "Held 3/3 HostAnswers"
	run(t, map[string]story{
		"held":     {given: says(hostAnswers), until: hour, record: held, message: "approve worker"},
		"approved": {given: all(says(hostAnswers), after(hour, approve(v1alpha1.HoldHostAnswers))), until: 2 * hour, record: "Deleted 3/3 MachinePresumedGone", writes: deletedAt(hour)},
		"only at the last check": {
			given: all(says(presumed), justBefore("last check", says(hostAnswers))), until: hour, record: held, writes: []string{"10m0s cordon", "10m0s uncordon"},
		},
		"the count starts again when it stops": {given: all(says(hostAnswers), after(8*minute, says(presumed))), until: 14 * minute, record: "Confirming 2/3 MachinePresumedGone"},
	})
}

func TestAnAgentsHeartbeatCountsAsARenewedLease(t *testing.T) {
	reports := func(condition corev1.NodeConditionType) change {
		return func(f *fixture) {
			heartbeat := corev1.NodeCondition{Type: condition, LastHeartbeatTime: metav1.NewTime(f.now), LastTransitionTime: metav1.NewTime(at(-hour))}
			f.node.Status.Conditions = append(f.node.Status.Conditions[:1], heartbeat)
		}
	}
	run(t, map[string]story{
		"it keeps the Node":     {given: after(4*minute, reports("KernelDeadlock")), until: 14 * minute, record: "Watching 0/3 AgentReporting", message: "KernelDeadlock"},
		"until it stops":        {given: after(4*minute, reports("KernelDeadlock")), until: hour, record: deletedAbsent, writes: deletedAt(22*minute + 30*second)},
		"not from before":       {given: reports("KernelDeadlock"), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"not from another host": {given: after(4*minute, reports("EtcdIsVoter")), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
	})
}

func retire(f *fixture) {
	if f.record == nil {
		f.record = &v1alpha1.NodeCleanup{ObjectMeta: metav1.ObjectMeta{Name: recordName}}
	}
	f.record.Spec.Retirement = lifecycle.NewRetirement(summary(f.node), "ada", "scrapped", f.now)
}

func TestARetirementSkipsTheWaitsButNoSignOfLife(t *testing.T) {
	const retired = "Deleted 1/1 Retired"
	atOnce := after(2*minute, retire)
	run(t, map[string]story{
		"before it has a record": {given: all(says(timing), atOnce), until: hour, record: retired, message: `ada retired the Node, because "scrapped"`, writes: deletedAt(2 * minute)},
		"during a time-out":      {given: all(says(timing), after(21*minute, retire)), until: hour, record: retired, writes: deletedAt(21 * minute)},
		"with a source down":     {given: all(says(unknown), atOnce), until: hour, record: retired, writes: deletedAt(2 * minute)},
		"with no source":         {given: all(says(notMine), atOnce), until: hour, record: retired, writes: deletedAt(2 * minute)},
		"a machine that is off":  {given: all(says(stopped), atOnce), until: hour, record: retired, writes: deletedAt(2 * minute)},
		"it lifts the holds, and frees the volumes": {
			given: all(says(hostAnswers), manual, massFailure, attachVolume, after(30*minute, retire), after(31*minute, detachVolume)), until: hour, record: "Deleted 1/1 Retired",
			writes: []string{"30m0s cordon", "30m0s taint out-of-service", "31m0s delete"},
		},
		"not an opt-out": {given: all(optOut, atOnce), until: hour, record: "Held 1/1 OptedOut"},
		"not a pause":    {given: all(pause, atOnce), until: hour, record: "Held 1/1 DryRun"},
		"not a machine that runs, nor when that is switched off": {
			given: all(says(running), atOnce, after(20*minute, says(stopped))), until: hour, record: "Watching 0/3 MachineStopped", message: "retirement is void",
			writes: []string{"40m0s taint shutdown"},
		},
		"not a Lease that is renewed": {given: all(says(timing), after(2*minute, renewLease, retire)), until: hour, record: "Watching 0/3 AwaitingTimeout", message: "retirement is void"},
		"it waits for a cache to forget": {
			given: all(says(running), func(f *fixture) { f.lingering = []string{"cloud"} }, atOnce, after(4*minute, says(timing))), until: hour, record: retired,
			writes: deletedAt(5 * minute),
		},
		"not a later outage": {
			given: all(says(timing), atOnce, func(f *fixture) { setReady(f.node, corev1.ConditionUnknown, at(minute)) }), until: hour,
			record: "Watching 0/3 AwaitingTimeout", message: "for an earlier outage",
		},
		"not once it is withdrawn": {
			given: all(says(presumed), optOut, atOnce, after(20*minute, func(f *fixture) { f.record.Spec.Retirement = nil })), until: 21 * minute,
			record: "Confirming 1/3 MachinePresumedGone",
		},
	})
}

func TestAMassFailureEndsOnceThePoolIsReplaced(t *testing.T) {
	replace := func(count int) change {
		return func(f *fixture) {
			for range count {
				node := newNode(fmt.Sprint("new-", len(f.others)), corev1.ConditionTrue, f.elapsed())
				node.CreationTimestamp, node.UID = metav1.NewTime(f.now), types.UID(node.Name)
				f.others = append(f.others, node)
			}
		}
	}
	const held, deleted = "Held 3/3 MassFailure", "Deleted 3/3 MachinePresumedGone"
	failed := all(says(presumed), massFailure)
	run(t, map[string]story{
		"settleFor after the last replacement": {given: all(failed, after(hour, replace(3)), after(2*hour, replace(1))), until: 4 * hour, record: deleted, writes: deletedAt(3 * hour)},
		"not while one is lacking":             {given: all(failed, after(hour, replace(3))), until: 9 * hour, record: held, message: "back, replaced or removed"},
		"not if a replacement fails meanwhile": {
			given: all(failed, after(hour, replace(4)), after(90*minute, func(f *fixture) { setReady(f.others[9], corev1.ConditionUnknown, f.now) })), until: 9 * hour, record: held,
		},
		"replaced before the operator looked": {given: all(failed, downUntil(hour), replace(4)), until: 3 * hour, record: deleted, writes: deletedAt(2 * hour)},
	})
}
