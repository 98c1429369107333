package conformance

import (
	"fmt"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// testRemembering has a Node with no id found by each key while it is Ready, and then by its machine's id alone.
func testRemembering(t *testing.T, target Target) {
	for _, key := range target.matchKeys() {
		rig := NewRig(t, target, key)
		node := withoutID(rig.add(doubles.Running, doubles.Running)[0])
		claim, _ := rig.Source.Claim(node)
		look := func(query existence.Request, known *existence.Identity) Finding {
			query.Cluster, query.Subjects = []*nodes.Node{node}, []existence.Subject{{Node: node, By: claim.By, Known: known}}
			return Judge(rig.Source.Observe(t.Context(), query))[0]
		}

		known := rig.identify(node)
		known.At = rig.Clock.Now().Add(-2 * time.Hour).Unix()

		machine := doubles.NewMachine(firstNumber)
		machine.Name, machine.IP = "renamed", "10.99.0.1"
		if id := rig.Double.ProviderID(machine); id == rig.Double.ProviderID(doubles.NewMachine(firstNumber)) {
			rig.Fleet.Put(machine)
		}
		for _, direct := range []bool{false, true} {
			Expect(t, fmt.Sprintf("found by %s, and renamed since", key), look(existence.Request{Direct: direct}, known), v1alpha1.VerdictRunning, "")
		}
		if rig.Fleet.SetState(firstNumber, doubles.Terminated); target.Tombstones {
			Expect(t, fmt.Sprintf("found by %s, and terminated", key), look(existence.Request{}, known), v1alpha1.VerdictGone, v1alpha1.EvidenceTerminated)
		}
		rig.Fleet.Remove(firstNumber)
		rig.expectMiss(t, fmt.Sprintf("found by %s, and destroyed", key), look(existence.Request{Direct: true}, known), v1alpha1.EvidenceAbsent)
		rig.Fleet.SetFault(doubles.ServerError)
		Expect(t, fmt.Sprintf("found by %s, under a fault", key), look(existence.Request{}, known), v1alpha1.VerdictUnknown, "")
	}
}

// identify returns the machine that the source finds for the Node while that is Ready.
func (r *Rig) identify(node *nodes.Node) *existence.Identity {
	r.t.Helper()
	ready := *node
	ready.Health = nodes.Ready
	claim, _ := r.Source.Claim(node)
	request := existence.Request{Cluster: []*nodes.Node{&ready}, Subjects: []existence.Subject{{Node: &ready, By: claim.By}}}
	found := existence.Identify(r.t.Context(), r.Source, existence.IdentifyRequest{Request: request})[0]
	if found.Identity == nil {
		r.t.Fatalf("by %s: found no machine: %+v", claim.By, found)
	}
	return found.Identity
}

// Remember finds a Ready Node's machine, and returns how to look for that machine once the Node is silent.
func (r *Rig) Remember(node *nodes.Node) func() Finding {
	r.t.Helper()
	claim, _ := r.Source.Claim(node)
	subject := existence.Subject{Node: node, By: claim.By, Known: r.identify(node)}
	return func() Finding {
		request := existence.Request{Cluster: []*nodes.Node{node}, Subjects: []existence.Subject{subject}}
		return Judge(r.Source.Observe(r.t.Context(), request))[0]
	}
}
