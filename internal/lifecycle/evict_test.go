package lifecycle

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

var drainStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// drainOf returns a drain of those pods that began at drainStart, straight after a check.
func drainOf(spec v1alpha1.NodeCleanupPolicySpec, pods ...string) Snapshot {
	snapshot := Snapshot{
		Node:     &nodes.Node{},
		Policy:   policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: spec}, false),
		Workload: &Workload{},
		Record:   &v1alpha1.NodeCleanup{},
	}
	snapshot.Record.Status = v1alpha1.NodeCleanupStatus{
		Phase:      v1alpha1.PhaseDraining,
		LastGoneAt: stamp(drainStart),
		Drain:      &v1alpha1.DrainStatus{StartedAt: *stamp(drainStart)},
	}
	for _, name := range pods {
		snapshot.Workload.Evictable = append(snapshot.Workload.Evictable, metav1.ObjectMeta{Namespace: "default", Name: name})
	}
	return snapshot
}

func TestAnEvictionWaitsForItsShareOfTheTimeThatIsLeft(t *testing.T) {
	for name, test := range map[string]struct {
		pods          int
		graceWindow   v1alpha1.Duration
		elapsed, want time.Duration
	}{
		"one of four":                 {pods: 4, want: 15 * time.Second},
		"later on":                    {pods: 4, elapsed: 40 * time.Second, want: 5 * time.Second},
		"the only one":                {pods: 1, want: 35 * time.Second},
		"one of a hundred":            {pods: 100, want: 3 * time.Second},
		"after the timeout":           {pods: 2, elapsed: 2 * time.Minute, want: 5 * time.Second},
		"before the evidence expires": {pods: 1, graceWindow: "8s", want: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := drainOf(v1alpha1.NodeCleanupPolicySpec{GraceWindow: test.graceWindow}, make([]string, test.pods)...)
			if got := NextBatch(snapshot, drainStart.Add(test.elapsed)).Wait; got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestARoundGoesOnFromThePodAtWhichTheLastOneStopped(t *testing.T) {
	snapshot := drainOf(v1alpha1.NodeCleanupPolicySpec{}, "web", "web-1", "web-10")
	pods := snapshot.Workload.Evictable
	round := snapshot.Evicted.With(drainStart, []string{"a budget refuses"}, UnfinishedError{Unasked: pods[1:]})
	round = round.With(drainStart.Add(time.Second), nil, UnfinishedError{Unanswered: pods[1:2], Unasked: pods[2:]})
	snapshot.Record.Status.Drain.ResumeAt = round.resumeAt()

	want := []string{
		"the pod default/web-10 was not asked to go",
		"a budget refuses",
		"the API server gave no answer in time on whether default/web-1 may go",
	}
	if got := describeStaying(round); !slices.Equal(got, want) {
		t.Errorf("the record says %q", got)
	}
	next := NextBatch(snapshot, drainStart.Add(time.Minute)).Pods
	if len(next) != 3 || next[0].Name != "web-10" || next[1].Name != "web" {
		t.Errorf("the next round takes %v", next)
	}
}

func TestRefusedMarksAreLeftOutOnlyOfADrainWhoseTimeIsUp(t *testing.T) {
	all := nodes.Marks{Cordon: true, OutOfService: true, Shutdown: true}
	for name, test := range map[string]struct {
		phase            v1alpha1.Phase
		stalled          bool
		failedAt, now    time.Duration
		wantMarksLeftOut int
	}{
		"the time is up":                {phase: v1alpha1.PhaseDraining, now: time.Minute, wantMarksLeftOut: 3},
		"a second before":               {phase: v1alpha1.PhaseDraining, now: 59 * time.Second},
		"refused late in the drain":     {phase: v1alpha1.PhaseDraining, failedAt: time.Minute, now: 119 * time.Second},
		"refused from before the drain": {phase: v1alpha1.PhaseDraining, failedAt: -time.Hour, now: 59 * time.Second},
		"no place under the rate limit": {phase: v1alpha1.PhaseDraining, stalled: true, now: time.Hour},
		"a failover":                    {phase: v1alpha1.PhaseFailedOver, now: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := drainOf(v1alpha1.NodeCleanupPolicySpec{})
			snapshot.Record.Status.Phase = test.phase
			snapshot.Record.Status.Drain.VolumesReleasedAt = stamp(drainStart)
			decision := Decision{Status: &snapshot.Record.Status, Marks: all, Stalled: test.stalled}
			failure := &v1alpha1.WriteFailure{Write: v1alpha1.WriteMarks, Message: "denied", Since: *stamp(drainStart.Add(test.failedAt))}

			status := WithoutRefusedMarks(snapshot, decision, failure, drainStart.Add(test.now))
			if GoesOnWithoutCordon(status) != (test.wantMarksLeftOut > 0) {
				t.Fatalf("got %+v", status)
			}
			if snapshot.Record.Status.Drain.VolumesReleasedAt == nil {
				t.Error("the record that the cache shares was changed")
			}
			if status == nil {
				return
			}
			if len(status.LeftBehind) != test.wantMarksLeftOut || status.Drain.VolumesReleasedAt != nil || !strings.Contains(status.Message, "denied") {
				t.Errorf("got %+v", status)
			}
		})
	}
}
