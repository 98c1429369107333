package lifecycle_test

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestANodeIsDeletedOnlyAfterTheWholeCount(t *testing.T) {
	fiveIn20m := func(f *fixture) { f.policy.Spec.Confirmations, f.policy.Spec.GraceWindow = 5, "20m" }
	run(t, map[string]story{
		"Ready":                 {given: becomeReady, until: hour, also: askedAt()},
		"no policy":             {given: noPolicy, until: hour, also: askedAt()},
		"short of notReadyFor":  {until: 5*minute - second, also: askedAt()},
		"waiting for an answer": {given: all(sourceHangs, after(6*minute)), until: hour, record: "Watching 0/3 NotAskedYet", also: askedAt(5 * minute)},
		"first Gone": {
			until: 5 * minute, record: "Confirming 1/3 MachineAbsent",
			message: "If that stays so, the Node is deleted at 2030-01-01T00:10:00Z", also: earliestDeletion(10 * minute),
		},
		"second Gone": {until: 10*minute - second, record: "Confirming 2/3 MachineAbsent", also: earliestDeletion(10 * minute)},
		"third Gone, and a last check": {
			until: 10 * minute, record: deletedAbsent, writes: deletedAt(10 * minute),
			also: askedAt(5*minute, 450*second, 10*minute, 10*minute),
		},
		"terminated": {given: says(terminated), until: 10 * minute, record: "Deleted 3/3 MachineTerminated", writes: deletedAt(10 * minute)},
		"presumed":   {given: says(presumed), until: 10 * minute, record: "Deleted 3/3 MachinePresumedGone", writes: deletedAt(10 * minute)},
		"the policy's own count and window": {
			given: fiveIn20m, until: hour, record: "Deleted 5/5 MachineAbsent", writes: deletedAt(25 * minute),
		},
		"a window that is widened on the way": {
			given: after(8*minute, func(f *fixture) { f.policy.Spec.GraceWindow = "20m" }),
			until: hour, record: deletedAbsent, writes: deletedAt(27*minute + 30*second),
		},
		"a count that is raised while held": {
			given: all(manual, after(11*minute, fiveIn20m)), until: 11 * minute, record: "Confirming 3/5 MachineAbsent",
			also: func(f *fixture) { f.wantHolds() },
		},
		"an answer that comes too soon does not count": {
			given: after(6*minute, func(f *fixture) { f.answerAge = minute }), until: 450 * second, record: "Confirming 2/3 MachineAbsent",
			also: askedAt(5*minute, 450*second, 450*second),
		},
		"a restart loses nothing":   {given: after(8*minute, downUntil(9*minute)), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"other sources are NotMine": {given: says(notMine, absent), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"the strongest evidence counts": {
			given: says(presumed, terminated), until: hour, record: "Deleted 3/3 MachineTerminated", writes: deletedAt(10 * minute),
		},
	})
}

func TestTheRecordGoesWhenThereIsNothingToWatch(t *testing.T) {
	run(t, map[string]story{
		"Ready after Running":        {given: all(says(running), after(6*minute, becomeReady)), until: hour, also: refuted()},
		"Ready after Gone":           {given: after(6*minute, becomeReady), until: hour, also: refuted("machine-1")},
		"Ready while held":           {given: all(manual, after(11*minute, becomeReady)), until: hour, also: refuted("machine-1")},
		"the policy goes while held": {given: all(manual, after(11*minute, noPolicy)), until: hour, also: refuted()},
	})
}

func TestAWatchedNodeSaysWhyItIsKept(t *testing.T) {
	kept := func(reason v1alpha1.Reason, advice string, verdicts ...v1alpha1.SourceVerdict) story {
		return story{given: says(verdicts...), until: hour, record: "Watching 0/3 " + string(reason), message: advice}
	}
	because := func(v v1alpha1.Verdict, reason v1alpha1.Reason, advice string) story {
		return kept(reason, advice, verdict(v, reason))
	}
	run(t, map[string]story{
		"running":            kept(v1alpha1.ReasonMachineRunning, "Look at its kubelet and its network", running),
		"unknown":            kept(v1alpha1.ReasonSourceUnknown, "until the source can tell", unknown),
		"not for long":       kept(v1alpha1.ReasonAwaitingTimeout, "If that stays so, the Node is deleted at", timing),
		"no source":          kept(v1alpha1.ReasonNoSource, `(providerID "cloud://worker"). Add a source.`, notMine),
		"one of two finds":   kept(v1alpha1.ReasonMachineRunning, "The Node is kept", terminated, running),
		"one of two errs":    kept(v1alpha1.ReasonSourceUnknown, "The Node is kept", terminated, unknown),
		"in an odd state":    because(v1alpha1.VerdictRunning, v1alpha1.ReasonMachineExists, "for as long as the machine exists"),
		"a stale providerID": because(v1alpha1.VerdictUnknown, v1alpha1.ReasonStaleProviderID, "kubectl annotate node worker"),
		"a refuted verdict":  because(v1alpha1.VerdictUnknown, v1alpha1.ReasonVerdictRefuted, "until the machine is found running"),
		"an unreadable opt-out": {
			given: all(says(running), annotate(v1alpha1.AnnotationOptOutUntil, "soon")),
			until: hour, record: "Watching 0/3 MachineRunning", message: `The Node is opted out, because nodecleanup.dev/opt-out-until is "soon"`,
		},
	})
}

func TestAnErrorIsRewrittenOnlyWhenItsGistChanges(t *testing.T) {
	fails := func(message string) change {
		v := unknown
		v.Message = message
		return says(v)
	}
	const first, watching = "status 503, request 8f14e45fceea167a", "Watching 0/3 SourceUnknown"
	run(t, map[string]story{
		"another request id": {given: all(fails(first), after(6*minute, fails("status 503, request c9f0f895fb98ab91"))), until: hour, record: watching, message: first},
		"another error":      {given: all(fails(first), after(6*minute, fails("the token expired"))), until: hour, record: watching, message: "token expired"},
	})
}

func TestTheRecordKeepsTheNodeToRestoreFrom(t *testing.T) {
	relabel := func(f *fixture) { f.node.Labels["rack"] = "b" }
	for name, given := range map[string]change{
		"deleted by the operator": after(6*minute, relabel),
		"deleted by someone else": after(6*minute, relabel, deleteNode),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, given, after(hour))
			manifest := f.status().Manifest.Raw
			node, err := nodes.ParseManifest(manifest)
			if err != nil || node.Labels["rack"] != "b" || node.Spec.Unschedulable || strings.Contains(string(manifest), v1alpha1.AnnotationCordoned) {
				t.Errorf("want the Node's last labels and no cordon, got %s (%v)", manifest, err)
			}
		})
	}
}
