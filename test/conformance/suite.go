// Package conformance is the suite that every cloud and hypervisor source passes, through its real client.
package conformance

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/heap"
)

// firstNumber is the lowest number that every provider takes as an id.
const firstNumber = 100

// Run runs the whole suite.
func Run(t *testing.T, target Target) {
	for name, test := range map[string]func(*testing.T, Target){
		"states":                   testStates,
		"matching":                 testMatching,
		"remembered machines":      testRemembering,
		"rehearsal of a delete":    testRehearsal,
		"foreign ids":              testForeignIDs,
		"wrong scope":              testWrongScope,
		"faults":                   testFaults,
		"cost of refused replies":  testRefusedReplies,
		"hang":                     testHang,
		"throttling":               testThrottling,
		"rotated Secret":           testRotation,
		"Secret as people save it": testUntidySecret,
		"empty Secret":             testEmptySecret,
		"5,000 machines":           testLargeFleet,
	} {
		if name != "throttling" || !target.NeverThrottles {
			t.Run(name, func(t *testing.T) { test(t, target) })
		}
	}
}

// add puts one machine in each state, and returns their Nodes.
func (r *Rig) add(states ...doubles.State) []*nodes.Node {
	added := make([]*nodes.Node, len(states))
	machines := make([]doubles.Machine, len(states))
	for i, state := range states {
		machines[i] = doubles.NewMachine(firstNumber + i)
		machines[i].State = state
		added[i] = r.Node(machines[i])
	}
	r.Fleet.Put(machines...)
	return added
}

// absent returns the Node of a machine that never was in the fleet.
func (r *Rig) absent() *nodes.Node { return r.Node(doubles.NewMachine(99999)) }

func (r *Rig) expectMiss(t *testing.T, what string, got Finding, evidence v1alpha1.Evidence) {
	t.Helper()
	if _, conceals := r.provider.(infra.Concealer); conceals {
		Expect(t, what, got, v1alpha1.VerdictUnknown, "")
	} else {
		Expect(t, what, got, v1alpha1.VerdictGone, evidence)
	}
}

func (target Target) matchKeys() []v1alpha1.MatchKey {
	var keys []v1alpha1.MatchKey
	for i, key := range []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID} {
		if target.Traits.Keys.Has(infra.ByName << i) {
			keys = append(keys, key)
		}
	}
	return keys
}

func withoutID(node *nodes.Node) *nodes.Node {
	bare := *node
	bare.ProviderID = ""
	return &bare
}

func testStates(t *testing.T, target Target) {
	rig := NewRig(t, target)
	asked := append(rig.add(doubles.Running, doubles.Off, doubles.Halted, doubles.Strange, doubles.Terminated), rig.absent())
	for _, got := range [][]Finding{rig.Look(asked...), rig.LookDirect(asked...)} {
		if got[0].Reason != v1alpha1.ReasonMachineRunning || !got[0].Sighted {
			t.Errorf("running: got %+v", got[0])
		}
		if _, rented := rig.provider.(infra.RentalLister); rented {
			Expect(t, "off", got[1], v1alpha1.VerdictRunning, "")
		} else if got[1].Verdict != v1alpha1.VerdictStopped || !got[1].PoweredOff || got[2].Verdict != v1alpha1.VerdictStopped {
			t.Errorf("off: got %+v; halted: got %+v", got[1], got[2])
		}
		if got[2].PoweredOff || got[3].PoweredOff || !got[3].Exists() {
			t.Errorf("halted and unheard-of states must exist, and not be off: got %+v and %+v", got[2], got[3])
		}
		if target.Tombstones {
			Expect(t, "terminated", got[4], v1alpha1.VerdictGone, v1alpha1.EvidenceTerminated)
		} else {
			rig.expectMiss(t, "terminated", got[4], v1alpha1.EvidenceAbsent)
		}
		rig.expectMiss(t, "absent", got[5], v1alpha1.EvidenceAbsent)
	}

	rig.Fleet.Remove(firstNumber)
	rig.expectMiss(t, "destroyed since the last round", rig.Look(asked[0])[0], v1alpha1.EvidenceAbsent)
}

func testMatching(t *testing.T, target Target) {
	for _, key := range target.matchKeys() {
		rig := NewRig(t, target, key)
		got := rig.Look(withoutID(rig.add(doubles.Running)[0]), withoutID(rig.absent()))
		Expect(t, fmt.Sprintf("running, by %s", key), got[0], v1alpha1.VerdictRunning, "")
		evidence := v1alpha1.EvidencePresumed
		if key == v1alpha1.MatchBySystemUUID && target.Traits.UUIDIsID {
			evidence = v1alpha1.EvidenceAbsent
		}
		rig.expectMiss(t, fmt.Sprintf("absent, by %s", key), got[1], evidence)

		annotated := rig.absent()
		annotated.ProviderID, annotated.SystemUUID = got[0].MachineID, ""
		Expect(t, "by the id that the match gave", rig.Look(annotated)[0], v1alpha1.VerdictRunning, "")
	}
}

func testForeignIDs(t *testing.T, target Target) {
	rig := NewRig(t, target)
	for _, id := range []string{"", "k3s://n1", "rke2://n1", "talos://nocloud/10.0.0.1", "digitalocean://7", "kind://docker/kind/n1"} {
		node := rig.absent()
		node.ProviderID = id
		Expect(t, fmt.Sprintf("%q", id), rig.Look(node)[0], v1alpha1.VerdictNotMine, "")
	}
	if calls := rig.Fleet.Calls(); calls != 0 {
		t.Errorf("made %d calls for Nodes that are not its own", calls)
	}
}

// A source in the wrong scope may well say Gone. It must not sight anything, so that it has no witness.
func testWrongScope(t *testing.T, target Target) {
	rig := NewRig(t, target, target.matchKeys()...)
	live := rig.add(doubles.Running)[0]
	rig.Fleet.SetFault(doubles.WrongScope)
	for _, got := range rig.Look(live, withoutID(live)) {
		if got.Exists() || got.Evidence == v1alpha1.EvidenceTerminated {
			t.Errorf("got %+v", got)
		}
	}
}

func testFaults(t *testing.T, target Target) {
	for _, fault := range []doubles.Fault{
		doubles.Unauthorized, doubles.Forbidden, doubles.ServerError, doubles.Unavailable, doubles.HTML404, doubles.EmptyObject, doubles.Oversized,
	} {
		t.Run(string(fault), func(t *testing.T) {
			rig := NewRig(t, target, target.matchKeys()...)
			live := rig.add(doubles.Running)[0]
			Expect(t, "before the fault", rig.Look(live)[0], v1alpha1.VerdictRunning, "")
			rig.Fleet.SetFault(fault)
			asked := []*nodes.Node{live, rig.absent(), withoutID(rig.absent())}
			for _, got := range append(rig.Look(asked...), rig.LookDirect(asked...)...) {
				Expect(t, "under the fault", got, v1alpha1.VerdictUnknown, "")
				for _, credential := range rig.Double.Credentials() {
					if strings.Contains(got.Message, credential) {
						t.Errorf("the message holds a credential: %s", got.Message)
					}
				}
			}
		})
	}
}

func testRefusedReplies(t *testing.T, target Target) {
	rig := NewRig(t, target, target.matchKeys()...)
	live := rig.add(make([]doubles.State, 4)...)
	Expect(t, "before the fault", rig.Look(live[0])[0], v1alpha1.VerdictRunning, "")
	rig.Fleet.SetFault(doubles.Oversized)
	cost := heap.Allocated(func() {
		for _, got := range append(rig.LookDirect(live...), rig.Look(withoutID(live[0]))...) {
			Expect(t, "under the fault", got, v1alpha1.VerdictUnknown, "")
		}
	})
	if cost > heap.RefusedReplies {
		t.Errorf("the refused replies cost %d MiB, want at most %d", cost, heap.RefusedReplies)
	}
}

func testHang(t *testing.T, target Target) {
	rig := NewRig(t, target, target.matchKeys()...)
	rig.Fleet.SetFault(doubles.Hang)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	for _, got := range rig.look(ctx, false, []*nodes.Node{rig.absent(), withoutID(rig.absent())}) {
		Expect(t, "hanging", got, v1alpha1.VerdictUnknown, "")
	}
}

func testThrottling(t *testing.T, target Target) {
	rig := NewRig(t, target)
	live := rig.add(doubles.Running)[0]
	rig.Fleet.SetFault(doubles.Throttled)
	Expect(t, "throttled", rig.Look(live)[0], v1alpha1.VerdictUnknown, "")

	rig.Fleet.SetFault(doubles.None)
	calls := rig.Fleet.Calls()
	rig.Clock.Step(30 * time.Second)
	Expect(t, "during the pause", rig.Look(live)[0], v1alpha1.VerdictUnknown, "")
	if extra := rig.Fleet.Calls() - calls; extra != 0 {
		t.Errorf("made %d calls during the pause", extra)
	}
	rig.Clock.Step(time.Hour)
	Expect(t, "after the pause", rig.Look(live)[0], v1alpha1.VerdictRunning, "")
}

func testRotation(t *testing.T, target Target) {
	rig := NewRig(t, target)
	live := rig.add(doubles.Running)[0]
	Expect(t, "first credential", rig.Look(live)[0], v1alpha1.VerdictRunning, "")
	rig.Double.Rotate()
	Expect(t, "revoked credential", rig.Look(live)[0], v1alpha1.VerdictUnknown, "")
	if err := rig.Connect(rig.Double.Secret()); err != nil {
		t.Fatal(err)
	}
	Expect(t, "new credential", rig.Look(live)[0], v1alpha1.VerdictRunning, "")
}

func testEmptySecret(t *testing.T, target Target) {
	rig := NewRig(t, target)
	if err := rig.Connect(nil); err == nil || !strings.Contains(err.Error(), `the Secret "cloud" needs`) {
		t.Errorf("got %v, want an error that names the Secret and the keys expected", err)
	}
}

func testLargeFleet(t *testing.T, target Target) {
	rig := NewRig(t, target, v1alpha1.MatchByName)
	asked := rig.add(make([]doubles.State, 5000)...)
	rig.Fleet.Remove(firstNumber + 2500)
	for i, got := range rig.Look(asked...) {
		if i == 2500 {
			rig.expectMiss(t, "the one destroyed", got, v1alpha1.EvidenceAbsent)
		} else if got.Verdict != v1alpha1.VerdictRunning {
			t.Fatalf("machine %d: got %+v", i, got)
		}
	}
	if calls := rig.Fleet.Calls(); calls > target.MaxCalls {
		t.Errorf("made %d calls, want at most %d", calls, target.MaxCalls)
	}

	rig.Fleet.SetFault(doubles.FailedPage)
	for i, got := range rig.Look(append(asked, withoutID(asked[0]), withoutID(asked[4999]), withoutID(asked[2500]))...) {
		if got.Verdict == v1alpha1.VerdictGone && i != 2500 {
			t.Fatalf("after a failed page, Node %d is %+v", i, got)
		}
	}
}
