package conformance

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// testRehearsal holds the check command to its word. For each kind of call that the provider gets about a dead Node:
// if refusing it keeps that Node, then the rehearsal on a Ready Node must fail too.
func testRehearsal(t *testing.T, target Target) {
	t.Run("by providerID", func(t *testing.T) { rehearseBy(t, target) })
	for _, key := range target.matchKeys() {
		t.Run("by "+string(key), func(t *testing.T) { rehearseBy(t, target, key) })
	}
}

func rehearseBy(t *testing.T, target Target, matchBy ...v1alpha1.MatchKey) {
	rig := NewRig(t, target, matchBy...)
	pair := rig.add(doubles.Running, doubles.Running)
	if len(matchBy) > 0 {
		pair = []*nodes.Node{withoutID(pair[0]), withoutID(pair[1])}
	}
	live, dead := pair[0], pair[1]
	known := rig.identify(dead)
	if _, conceals := rig.provider.(infra.Concealer); conceals {
		rig.Fleet.SetState(firstNumber+1, doubles.Terminated)
	} else {
		rig.Fleet.Remove(firstNumber + 1)
	}
	// Each step gets a new source, as check does, so that none relies on the session of another.
	reconnect := func() {
		if err := rig.Connect(rig.Double.Secret(), matchBy...); err != nil {
			t.Fatal(err)
		}
	}

	rig.Fleet.WatchRoutes("")
	reconnect()
	if why := rig.whyKept(dead, known); why != "" {
		t.Fatalf("with nothing refused, the dead Node is kept: %s", why)
	}
	routes := rig.Fleet.Routes()
	if err := rig.Rehearse(live); err != nil {
		t.Fatalf("with nothing refused, the rehearsal fails: %v", err)
	}
	Expect(t, "after the rehearsal", rig.Look(live)[0], v1alpha1.VerdictRunning, "")

	for _, route := range routes {
		rig.Fleet.WatchRoutes(route)
		reconnect()
		why := rig.whyKept(dead, known)
		reconnect()
		if why != "" && rig.Rehearse(live) == nil {
			t.Errorf("with %q refused the rehearsal passes, but a dead Node is kept: %s", route, why)
		}
	}

	// A provider that does not speak HTTP has no routes.
	rig.Fleet.WatchRoutes("")
	rig.Fleet.SetFault(doubles.Forbidden)
	reconnect()
	if rig.Rehearse(live) == nil {
		t.Error("with everything refused, the rehearsal passes")
	}
}

// Rehearse returns why the source could not tell if the Node were Ready, and its machine were then destroyed.
func (r *Rig) Rehearse(node *nodes.Node) error {
	ready := *node
	ready.Health = nodes.Ready
	claim, _ := r.Source.Claim(node)
	request := existence.Request{Cluster: []*nodes.Node{&ready}, Subjects: []existence.Subject{{Node: &ready, By: claim.By}}, At: r.Clock.Now()}
	return existence.Rehearse(r.t.Context(), r.Source, request)[0]
}

// whyKept asks about a dead Node as the operator does on the way to a delete. It is empty if every answer allows that.
func (r *Rig) whyKept(node *nodes.Node, known *existence.Identity) string {
	claim, _ := r.Source.Claim(node)
	request := existence.Request{Cluster: []*nodes.Node{node}, Subjects: []existence.Subject{{Node: node, By: claim.By, Known: known}}}
	for _, request.Direct = range []bool{false, true} {
		if got := Judge(r.Source.Observe(r.t.Context(), request))[0]; got.Verdict != v1alpha1.VerdictGone {
			return string(got.Verdict) + ": " + got.Message
		}
	}
	if claim.By != infra.ByID {
		return ""
	}
	if err := existence.FindTakeovers(r.t.Context(), r.Source, request)[0].Err; err != nil {
		return err.Error()
	}
	return ""
}
