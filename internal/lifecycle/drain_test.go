package lifecycle_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

const draining = "Draining 3/3 MachineAbsent"

func TestPodsAreEvictedBetweenTheCordonAndTheDelete(t *testing.T) {
	timeout5s := func(f *fixture) { f.policy.Spec.Drain.Timeout = "5s" }
	var manyPods []string
	for i := range 40 {
		manyPods = append(manyPods, fmt.Sprint("Pod stuck-", i))
	}
	run(t, map[string]story{
		"accepted": {given: pods, until: 10 * minute, record: deletedAbsent, writes: []string{"10m0s cordon", "10m0s evict", "10m0s delete"}},
		"refused so far": {
			given: budgetRefuses, until: 10*minute + 2*second, record: draining, message: "the evictions are tried again: " + refusal,
			writes: []string{"10m0s cordon", "10m0s evict", "10m2s evict"},
		},
		"accepted on a retry": {
			given: all(budgetRefuses, justBefore("evict", func(f *fixture) { f.before["evict"] = func() { budgetAllows(f) } })),
			until: 11 * minute, record: deletedAbsent, writes: []string{"10m0s cordon", "10m0s evict", "10m2s evict", "10m2s delete"}, also: leftBehind(),
		},
		"refused until the timeout": {
			given: all(budgetRefuses, timeout5s), until: 11 * minute, record: deletedAbsent, message: "Left behind: " + refusal,
			writes: []string{"10m0s cordon", "10m0s evict", "10m2s evict", "10m4s evict", "10m5s evict", "10m5s delete"},
		},
		"what stays is named": {
			given: all(localVolume, func(f *fixture) { f.workload.StuckPods = manyPods[:1] }), until: 10 * minute,
			record: deletedAbsent, writes: deletedAt(10 * minute), also: leftBehind("PersistentVolume local", "Pod stuck-0"),
		},
		"a long list is cut, and the volumes are still released": {
			given: func(f *fixture) { f.workload.StuckPods, f.workload.Attachments = manyPods, []string{attachment} },
			until: 10 * minute, record: draining, writes: []string{"10m0s cordon", "10m0s taint out-of-service"},
			also: func(f *fixture) {
				if left := f.status().LeftBehind; len(left) != 33 || left[32] != "and more" {
					f.Errorf("want a short list that says that there is more, got %v", left)
				}
			},
		},
		"attachments that stay are named even in a long list": {
			given: func(f *fixture) { f.workload.StuckPods, f.workload.Attachments = manyPods, []string{attachment} },
			until: 12 * minute, record: deletedAbsent, writes: []string{"10m0s cordon", "10m0s taint out-of-service", "12m0s delete"},
			also: func(f *fixture) {
				if left := f.status().LeftBehind; len(left) > 33 || !slices.Contains(left, attachment) {
					f.Errorf("want a short list with the attachment in it, got %v", left)
				}
			},
		},
		"someone else's cordon serves": {given: cordonByHand, until: 10 * minute, record: deletedAbsent, writes: []string{"10m0s delete"}},
	})
}

func TestVolumesAreReleasedOnlyFromAMachineThatCannotWrite(t *testing.T) {
	released := []string{"10m0s cordon", "10m0s taint out-of-service"}
	run(t, map[string]story{
		"waiting":  {given: attachVolume, until: 11 * minute, record: draining, message: "tainted out of service", writes: released},
		"detached": {given: all(attachVolume, after(630*second, detachVolume)), until: hour, record: deletedAbsent, writes: append(released, "10m30s delete"), also: leftBehind()},
		"never detached": {
			given: attachVolume, until: hour, record: deletedAbsent, writes: append(released, "12m0s delete"), also: leftBehind(attachment),
		},
		"the wait outlasts a restart": {
			given: all(attachVolume, after(630*second, downUntil(11*minute))), until: hour, record: deletedAbsent, writes: append(released, "12m0s delete"),
		},
		"volumes: Leave": {
			given: all(attachVolume, func(f *fixture) { f.policy.Spec.Drain.Volumes = v1alpha1.VolumesLeave }),
			until: hour, record: deletedAbsent, writes: deletedAt(10 * minute), also: leftBehind(attachment),
		},
		"superseded": {given: all(attachVolume, says(superseded)), until: hour, record: "Deleted 3/3 Superseded", writes: deletedAt(10 * minute)},
		"presumed, even if approved": {
			given: all(attachVolume, says(presumed), after(11*minute, approve(v1alpha1.HoldStorage))),
			until: hour, record: "Deleted 3/3 MachinePresumedGone", writes: deletedAt(11 * minute),
		},
		"found by the check before the taint": {
			given: all(attachVolume, justBefore("last check", says(running))), until: hour, record: "Watching 0/3 MachineRunning",
			writes: []string{"10m0s cordon", "10m0s uncordon"},
		},
	})
}

func TestLeavingADrainUndoesOurMarks(t *testing.T) {
	// The check at 12m is the last one before the delete.
	const atOnce, atLastCheck = 11 * minute, 12 * minute
	for name, test := range map[string]struct {
		change   change
		undoneAt time.Duration
		record   string
	}{
		"the Node is Ready":      {becomeReady, atOnce, ""},
		"the policy goes":        {noPolicy, atOnce, ""},
		"the policy is paused":   {pause, atOnce, "Held 3/3 DryRun"},
		"the mode is Manual":     {manual, atOnce, "Held 3/3 AwaitingApproval"},
		"the Node is opted out":  {optOut, atOnce, "Held 3/3 OptedOut"},
		"the kubelet reports":    {reportUnready, atOnce, "Watching 0/3 NotAskedYet"},
		"the machine runs":       {says(running), atLastCheck, "Watching 0/3 MachineRunning"},
		"the source fails":       {says(unknown), atLastCheck, "Watching 0/3 SourceUnknown"},
		"the source turns blind": {says(blind), atLastCheck, "Held 3/3 SourceBlind"},
		"the evidence weakens":   {says(presumed), atLastCheck, "Held 3/3 Storage"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, attachVolume, after(11*minute, test.change), after(13*minute))
			f.wantRecord(test.record)
			f.wantWrites("10m0s cordon", "10m0s taint out-of-service", test.undoneAt.String()+" uncordon", test.undoneAt.String()+" untaint out-of-service")
			if f.status().Drain != nil {
				t.Error("the next drain would go on from this one")
			}
		})
	}
}

func TestTheDeleteNeedsALastCheckThatAgrees(t *testing.T) {
	cordoned := []string{"10m0s cordon"}
	aged := func(age time.Duration) change { return func(f *fixture) { f.answerAge = age } }
	hangsOnceCordoned := all(justBefore("cordon", sourceHangs), after(11*minute))
	run(t, map[string]story{
		"no answer yet": {given: hangsOnceCordoned, until: hour, record: draining, writes: cordoned},
		"an answer that is 30s old": {
			given: all(hangsOnceCordoned, sourceAnswers, aged(30*second)), until: 11 * minute, record: deletedAbsent,
			writes: append(cordoned, "11m0s delete"), also: askedAt(5*minute, 450*second, 10*minute, 10*minute),
		},
		"an older answer is asked for again": {
			given: all(hangsOnceCordoned, sourceAnswers, aged(31*second)), until: 11 * minute, record: deletedAbsent,
			writes: append(cordoned, "11m0s delete"), also: askedAt(5*minute, 450*second, 10*minute, 10*minute, 11*minute),
		},
		"an old answer starts no drain": {
			given: all(after(9*minute, sourceHangs), after(11*minute, sourceAnswers, aged(minute), justBefore("read Node and Lease", says(running)))),
			until: hour, record: "Watching 0/3 MachineRunning",
		},
		"uncordoned by hand": {
			given: justBefore("last check", func(f *fixture) { f.node.Spec.Unschedulable, f.node.Annotations = false, nil }),
			until: 10 * minute, record: deletedAbsent, writes: append(cordoned, deletedAt(10*minute)...),
		},
		"a survey is pending before the drain": {
			given: all(says(surveyPending), after(11*minute)), until: hour, record: "Confirming 3/3 SurveyPending", message: "the doubt is SurveyPending",
		},
		"a survey is pending during it": {
			given: justBefore("last check", says(surveyPending)), until: hour, record: draining, message: "waits for a survey", writes: cordoned,
		},
		"the evidence weakens after a budget was overruled": {
			given: all(budgetRefuses, func(f *fixture) { f.policy.Spec.Drain.Timeout = "1s" }, justBefore("last check", says(presumed))),
			until: hour, record: "Held 3/3 DisruptionBudget", writes: []string{"10m0s cordon", "10m0s evict", "10m1s evict", "10m1s uncordon"},
		},
		"a budget refuses what the trial allowed": {
			given: all(says(presumed), pods, justBefore("evict", budgetRefuses)),
			until: hour, record: "Held 3/3 DisruptionBudget", writes: []string{"10m0s cordon", "10m0s evict", "10m0s uncordon"},
		},
		"someone else's cordon stays": {
			given: all(cordonByHand, justBefore("last check", says(running))), until: hour, record: "Watching 0/3 MachineRunning",
			also: func(f *fixture) {
				if !f.node.Spec.Unschedulable {
					f.Error("the Node was uncordoned")
				}
			},
		},
	})
}
