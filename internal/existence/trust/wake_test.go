package trust_test

import (
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

func TestARequestThatComesInAsAStepBeginsIsNotLost(t *testing.T) {
	for name, request := range map[string]func(*rig){
		"for a survey":          func(r *rig) { r.RequestSurvey() },
		"for an identification": func(r *rig) { r.RequestIdentify() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.ready("first")
			var afterCopy func()
			batcher := &existence.Batcher{
				Checker: r.Checker, Now: func() time.Time { return r.now }, Interval: func() time.Duration { return interval }, Worked: func() {},
				Pool: func() existence.Pool {
					pool := r.pool
					pool.Cluster = slices.Clone(pool.Cluster)
					if happen := afterCopy; happen != nil {
						afterCopy = nil
						happen()
					}
					return pool
				},
			}
			run := func(span time.Duration) {
				for end := r.now.Add(span); r.now.Before(end); r.pass(time.Second) {
					batcher.Step(t.Context())
				}
			}
			run(10 * time.Minute)

			// A Node joins just after the step that an earlier request brought on has copied the cluster.
			request(r)
			afterCopy = func() {
				r.ready("late")
				request(r)
			}
			run(10 * time.Minute)
			r.expectMachine(r.pool.Cluster[1], "fake://late")
		})
	}
}
