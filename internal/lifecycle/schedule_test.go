package lifecycle_test

import (
	"slices"
	"testing"
	"time"
)

func TestChecksSlowDownWhileNothingChanges(t *testing.T) {
	for name, test := range map[string]struct {
		given change
		// minutes are when the source is asked.
		minutes []float64
	}{
		"running":                       {says(running), []float64{5, 7.5, 10, 20, 40, 60, 80}},
		"held":                          {manual, []float64{5, 7.5, 10, 12.5, 15, 20, 40, 60, 80}},
		"a new verdict starts over":     {all(says(running), after(30*minute, says(notMine))), []float64{5, 7.5, 10, 20, 40, 42.5, 45, 50, 60, 80}},
		"an error is retried evenly":    {says(unknown), []float64{5, 7.5, 10, 12.5, 15, 17.5, 20}},
		"to eight intervals at most":    {all(says(running), func(f *fixture) { f.policy.Spec.GraceWindow = "1m" }), []float64{5, 5.5, 6, 8, 12, 16, 20}},
		"to 20 minutes at most":         {all(says(running), func(f *fixture) { f.policy.Spec.GraceWindow = "20m" }), []float64{5, 10, 20, 40, 60, 80}},
		"a restart costs one check":     {all(says(running), after(25*minute, downUntil(26*minute))), []float64{5, 7.5, 10, 20, 26, 40, 60}},
		"a timeout is met on the dot":   {all(says(timing), func(f *fixture) { f.goneAt = at(11 * minute) }), []float64{5, 7.5, 10, 11, 13.5}},
		"Nodes that fail apart line up": {all(says(running), func(f *fixture) { f.policy.Spec.NotReadyFor = "6m" }), []float64{6, 7.5, 10, 15, 20, 40, 60}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given, after(time.Duration(slices.Max(test.minutes)*float64(minute))))
			var minutes []float64
			for _, asked := range f.askedAt {
				minutes = append(minutes, asked.Minutes())
			}
			wantList(f, "the minutes of the questions", minutes, test.minutes)
		})
	}
}
