package scenarios

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const (
	byCloud   = "sources: [{hcloud: {$secret}}]"
	fastTrack = ", fastTrack: {notReadyFor: 10s, graceWindow: 20s}"
)

// forecasts returns when each of the product's voices says that a Node goes. Those that have nothing to say of it yet are left out.
func (w *world) forecasts(m *member) map[string]time.Time {
	explained := w.explain(m)
	times := map[string]time.Time{"explain": cmp.Or(explained.EarliestDeletion, explained.EarliestFailover)}
	for _, group := range w.statusFacts().Report().Groups {
		if i := slices.IndexFunc(group.Nodes, func(node outlook.Node) bool { return node.Name == m.Name }); i >= 0 {
			times["status"] = group.Nodes[i].At
		}
	}
	if m.record != nil {
		times["the record"] = lifecycle.RecordedForecast(&m.record.Status).At
	}
	if failure := w.engine.MassFailure(w.policy.Name); failure != nil {
		raised := notify.NewAlarms(w.policy.Status).Raise(w.policies[0], w.policy.Status, failure, w.now)
		times["the notification"] = raised.Events[0].EarliestDeletion
	}
	return times
}

func TestEveryVoiceForeseesWhatTheOperatorThenDoes(t *testing.T) {
	const minute = time.Minute
	for name, test := range map[string]struct {
		spec  string
		down  int
		edits []edit
		fail  func(*world, ...*member)
		// want is how long after the failure the first Node goes, or zero if it stays.
		want time.Duration
		// knownFrom is when the first answer corrects what was assumed.
		knownFrom time.Duration
	}{
		"a destroyed machine":                    {spec: byCloud, down: 1, fail: (*world).destroy, want: 10 * minute},
		"on the fast track":                      {spec: byCloud + fastTrack, down: 1, fail: (*world).destroy, want: 30 * time.Second},
		"a silence":                              {spec: byLease, down: 1, fail: (*world).cutOff, want: 65 * minute},
		"a silence shorter than the first check": {spec: "sources: [{lease: {silentFor: 2m}}]", down: 1, fail: (*world).cutOff, want: 10 * minute},
		"a silence under a fast track":           {spec: byLease + fastTrack, down: 1, fail: (*world).cutOff, want: 65 * minute},
		"a mass failure":                         {spec: byCloud, down: 10, fail: (*world).destroy, want: 65 * minute},
		"a silent mass failure":                  {spec: byLease, down: 10, fail: (*world).cutOff},
		"a failover":                             {spec: byCloud + ", stoppedMachines: Failover", down: 1, fail: (*world).switchOff, want: 10 * minute},
		"an opt-out that ends":                   {spec: byCloud, down: 1, edits: []edit{annotated(v1alpha1.AnnotationOptOutUntil, "2030-01-01T01:40:00Z")}, fail: (*world).destroy, want: 90 * minute},
		"an opt-out":                             {spec: byCloud, down: 1, edits: []edit{annotated(v1alpha1.AnnotationOptOut, "true")}, fail: (*world).destroy},
		"a silence with a volume":                {spec: byLease, down: 1, edits: []edit{withVolume}, fail: (*world).cutOff},
		"a silence with a StatefulSet":           {spec: byLease, down: 1, edits: []edit{labelled(statefulLabel, "")}, fail: (*world).cutOff, knownFrom: 5 * minute},
		"a machine that turns out to run":        {spec: byCloud, down: 1, fail: (*world).cutOff, knownFrom: 5 * minute},
		"a limit that lets no Node go":           {spec: byCloud + ", limits: {deletionsPerHour: 0}", down: 1, fail: (*world).destroy},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, test.spec)
			w.readyPool(19)
			failing := w.readyPool(test.down, test.edits...)
			w.runToTheEnd(10 * minute)
			failedAt := w.now
			test.fail(w, failing...)
			var want time.Time
			if test.want > 0 {
				want = failedAt.Add(test.want)
			}

			m := failing[0]
			for w.run(tick); m.node != nil && !m.node.Marks.OutOfService && w.now.Sub(failedAt) < 2*time.Hour; w.run(tick) {
				for voice, got := range w.forecasts(m) {
					if w.now.Sub(failedAt) > test.knownFrom && !got.Equal(want) {
						t.Fatalf("after %s, %s says %s, want %s: %s", w.now.Sub(failedAt), voice, got, want, m)
					}
				}
			}
			if done := lifecycle.RecordedForecast(&m.record.Status); done.Begun != (test.want > 0) || !done.At.Equal(want) {
				t.Errorf("the operator acted at %s, want %s: %s", done.At, want, m)
			}
		})
	}
}

func TestAQueueUnderTheRateLimitEndsWhenItWasForeseenAndWaitsForNobody(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byCloud+", limits: {deletionsPerHour: 2, massFailurePercent: 100}")
	w.readyPool(5)
	// The volumes keep each drain going for a while, during which no place under the limit has a date.
	dead := w.readyPool(7, withVolume)
	w.run(time.Minute)
	w.destroy(dead...)
	w.run(tick)
	step := w.statusFacts().Report().Groups[0].Next[0]
	if lastTurn := w.explain(dead[0]).LastTurn; step.Last.Sub(step.First) != 3*time.Hour || !lastTurn.Equal(step.Last) {
		t.Fatalf("status foresees %+v, and explain the last turn at %s", step, lastTurn)
	}

	for countDeleted(dead) < len(dead) && w.now.Before(step.Last.Add(time.Hour)) {
		w.run(tick)
		for _, m := range dead {
			if m.record != nil && m.record.Status.WaitingSince != nil {
				t.Fatalf("%s waits for a person: %s", m.Name, m)
			}
		}
	}
	// Each turn is counted from a delete, which comes a drain after the forecast time.
	if late := w.now.Sub(step.Last); late < 0 || late > 4*lifecycle.VolumeWait+tick {
		t.Errorf("the last Node went %s after its forecast", late)
	}
}

func TestTheForecastFollowsTheEndOfAMassFailureAtOnce(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byLease)
	w.readyPool(5)
	failed := w.readyPool(5)
	w.run(time.Minute)
	w.cutOff(failed...)
	w.run(3*time.Hour + time.Minute)
	w.comeBack(failed[1:]...)
	endedAt := w.now
	w.run(time.Minute)
	if got := w.explain(failed[0]).EarliestDeletion.Sub(endedAt); got.Round(time.Minute) != time.Hour {
		t.Errorf("the Node goes %s after the end: %s", got, failed[0])
	}
}

func TestWordsClaimNoMoreThanIsKnown(t *testing.T) {
	manual := func(spec string) (*world, *member) {
		w, _ := newWorld(t, hclouddouble.Start, spec)
		w.policy.Spec.Mode = v1alpha1.ModeManual
		w.applyPolicy()
		w.readyPool(5)
		m := w.ready(labelled("karpenter.sh/nodepool", "default"), withFinalizer("karpenter.sh/termination"))
		w.run(time.Minute)
		return w, m
	}
	expect := func(said string, want string, unwanted ...string) {
		t.Helper()
		said = strings.Join(strings.Fields(said), " ")
		if !strings.Contains(said, want) || slices.ContainsFunc(unwanted, func(word string) bool { return strings.Contains(said, word) }) {
			t.Errorf("want %q and none of %q in: %s", want, unwanted, said)
		}
	}

	w, silent := manual(byLease)
	w.cutOff(silent)
	w.run(2 * time.Hour)
	expect(printed(w.explain(silent)), "Its machine is presumed gone", "confirmed gone")
	w.update(silent, onBoot("second"))
	w.run(time.Microsecond * 2)
	expect(silent.record.Status.Message+string(silent.record.Status.Reason), "lease:", "Another machine", "MachineReplaced")

	w, off := manual(byCloud + ", stoppedMachines: Failover")
	w.fleet.SetState(off.Number, doubles.Off)
	w.cutOff(off)
	w.run(time.Hour)
	expect(printed(w.explain(off)), "hcloud Off:", "Gone", "deleting")
}

func TestAnOptOutThatIsNoTimeIsSaidAtEachStage(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byCloud)
	w.readyPool(5)
	m := w.ready(annotated(v1alpha1.AnnotationOptOutUntil, "72h"))
	w.run(time.Minute)
	const want = `is "72h", which is neither a date`
	if said := printed(w.explain(m)); !strings.Contains(said, want) {
		t.Errorf("while it is Ready: %s", said)
	}
	w.destroy(m)
	for range 2 {
		w.run(6 * time.Minute)
		if !strings.Contains(m.record.Status.Message, want) {
			t.Error(m)
		}
	}
}

func TestAMassFailureThatGrowsMovesTheForecastBeforeTheRecordsFollow(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byCloud)
	w.readyPool(3)
	first, stateful, last := w.ready(), w.ready(labelled(statefulLabel, "")), w.ready()
	w.runToTheEnd(10 * time.Minute)
	w.destroy(first, stateful)
	w.runToTheEnd(6 * time.Minute)
	want := first.record.Status.GoneSince.Add(time.Hour)

	w.destroy(last)
	if got := w.explain(first).EarliestDeletion; !got.Equal(want) {
		t.Errorf("before the operator's next pass, explain says %s, want %s", got, want)
	}
	w.run(tick)
	if got := first.record.Status.EarliestDeletion; !got.Time.Equal(want) {
		t.Errorf("the record says %s, want %s", got, want)
	}
	if got := lifecycle.RecordedForecast(&stateful.record.Status); !slices.Contains(got.Holds, v1alpha1.HoldStorage) {
		t.Errorf("a StatefulSet's Node is foreseen as %+v", got)
	}
}
