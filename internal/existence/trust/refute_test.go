package trust_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// The verdict's reason, and the doubt that holds the Node.
const (
	heldAsRefuted = "VerdictRefuted VerdictRefuted"
	heldAsStale   = "StaleProviderID StaleProviderID"
)

func TestARefutedGoneIsOnlyAPresumptionAndHoldsTheNode(t *testing.T) {
	seenAs := func(state infra.State) func(*rig, *nodes.Node) {
		return func(r *rig, n *nodes.Node) {
			r.put(n, state)
			r.ask(existence.Question{Node: n})
			r.destroy(n)
		}
	}
	for what, test := range map[string]struct {
		then func(*rig, *nodes.Node)
		want string
	}{
		"at the next check":         {func(*rig, *nodes.Node) {}, heldAsRefuted},
		"under new settings":        {func(r *rig, _ *nodes.Node) { r.restart("v2") }, heldAsRefuted},
		"after it was seen off":     {seenAs(infra.StateOff), heldAsRefuted},
		"until it was seen running": {seenAs(infra.StateRunning), "MachineAbsent"},
		"or a survey saw it running": {func(r *rig, n *nodes.Node) {
			r.put(n, infra.StateRunning)
			n.Health = nodes.Ready
			r.survey()
			r.destroy(r.silence(n))
		}, "MachineAbsent"},
		"a tombstone shows a stale id": {func(r *rig, n *nodes.Node) { r.put(n, infra.StateTerminated) }, heldAsStale},
		"another id counts":            {func(_ *rig, n *nodes.Node) { n.ProviderID = "fake://other" }, "MachineAbsent"},
		"another Node's counts":        {func(_ *rig, n *nodes.Node) { n.UID = "other" }, "MachineAbsent"},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t)
			r.ready("witness")
			suspect := r.dead("suspect")
			r.memory.Add(suspect.UID, r.expect(suspect, "MachineAbsent").GoneKey)
			test.then(r, suspect)
			got := r.expect(suspect, test.want)
			if existence.IsRefuted(got.Reason) && got.Evidence != v1alpha1.EvidencePresumed {
				t.Errorf("the evidence is %s", got.Evidence)
			}
		})
	}
}

func TestANodeThatOutlivedAMissIsKeptWhenItFallsSilent(t *testing.T) {
	for what, test := range map[string]struct {
		seesOthers, tombstone bool
		version, want         string
	}{
		"by a source that sees others":             {true, false, "v2", heldAsRefuted},
		"by a source that sees nothing":            {false, false, "v1", heldAsRefuted},
		"which is forgiven when its Secret is new": {false, false, "v2", "MachineAbsent"},
		"with a tombstone that has since expired":  {false, true, "v2", heldAsStale},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t)
			missed := r.missing("missed")
			if test.seesOthers {
				r.ready("found")
			}
			if test.tombstone {
				r.put(missed, infra.StateTerminated)
			}
			r.survey()
			r.renew(missed)

			r.destroy(r.silence(missed))
			r.ready("witness")
			r.restart(test.version)
			r.expect(missed, test.want)
		})
	}
}

func TestAReplacedMachinesIDProvesNothingButItsNameStillDoes(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	withID, withoutID := r.dead("with-id"), r.dead("without-id")
	withoutID.ProviderID = ""
	r.NoteReplaced(withID)
	r.NoteReplaced(withoutID)
	r.expectSays(r.expect(withID, heldAsStale).Message, "has shown life on another machine")
	r.expect(withoutID, "MachinePresumedGone")
}

func TestAnnotateCommand(t *testing.T) {
	for id, want := range map[string]string{"": "<the new providerID>", "fake://1": "fake://1", "fake://a b": "'fake://a b'"} {
		if got := existence.AnnotateCommand("w", id); got != "kubectl annotate node w --overwrite nodecleanup.dev/provider-id="+want {
			t.Errorf("%q: got %s", id, got)
		}
	}
}
