package trust_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestWhatASurveyMakesOfAMissedNode(t *testing.T) {
	type shown = existence.Trust
	m, failure := []string{"m"}, map[string]error{"south": errors.New("503")}
	stale := func(newID string) shown {
		return shown{Stale: []existence.StaleNode{{Name: "m", UID: "south/m", NewID: newID}}}
	}
	nothing, renews := func(*rig, *nodes.Node) {}, (*rig).renew
	waits := func(d time.Duration) func(*rig, *nodes.Node) {
		return func(r *rig, _ *nodes.Node) { r.pass(d); r.surveyStep() }
	}

	for what, test := range map[string]struct {
		before, after func(*rig, *nodes.Node)
		want          shown
	}{
		"pending at first":                  {nothing, nothing, shown{Pending: m}},
		"pending for a Lease's term":        {nothing, waits(nodes.DefaultLeaseDuration), shown{Pending: m}},
		"dead after that":                   {nothing, waits(nodes.DefaultLeaseDuration + time.Second), shown{}},
		"dead once it is NotReady":          {nothing, func(r *rig, n *nodes.Node) { r.silence(n); r.surveyStep() }, shown{}},
		"dropped once it is deleted":        {nothing, func(r *rig, _ *nodes.Node) { r.pool.Cluster = r.pool.Cluster[:1]; r.surveyStep() }, shown{}},
		"pending while Leases are unread":   {func(r *rig, _ *nodes.Node) { r.leaseErr = errors.New("503") }, waits(2 * time.Minute), shown{Pending: m}},
		"the watch outlasts another survey": {nothing, func(r *rig, n *nodes.Node) { r.leases[n.Name] = nodes.Lease{RenewTime: r.now.Add(1)}; r.survey() }, shown{Blind: m}},

		"blind if it renews":            {nothing, renews, shown{Blind: m}},
		"blind if it is listed, though": {func(r *rig, n *nodes.Node) { r.put(n, infra.StateRunning); r.cloud.Hidden = []string{n.ProviderID} }, renews, shown{Blind: m}},
		"still blind at the next miss":  {nothing, func(r *rig, n *nodes.Node) { r.renew(n); r.pass(time.Hour); r.survey() }, shown{Blind: m}},
		"still blind after an error":    {nothing, func(r *rig, n *nodes.Node) { r.renew(n); r.cloud.GetErrs = failure; r.survey() }, shown{Blind: m, Failure: "m: 503"}},
		"not blind once it is found":    {nothing, func(r *rig, n *nodes.Node) { r.renew(n); r.put(n, infra.StateRunning); r.survey() }, shown{Found: 1}},
		"not blind if it is opted out":  {func(_ *rig, n *nodes.Node) { n.OptOut.Always = true }, renews, shown{}},
		"not blind if it is new":        {func(r *rig, n *nodes.Node) { n.Created = r.now.Add(time.Second - graceWindow) }, renews, shown{}},

		"stale by a tombstone":                  {func(r *rig, n *nodes.Node) { r.put(n, infra.StateTerminated) }, renews, stale("")},
		"stale by a machine off":                {func(r *rig, n *nodes.Node) { r.put(n, infra.StateOff); r.pool.Rules.OffIsGone = true }, renews, stale("")},
		"stale by a namesake":                   {func(r *rig, n *nodes.Node) { r.cloud.Machines = append(r.cloud.Machines, r.replacement(n)) }, renews, stale("fake://new")},
		"stale though another source misses it": {func(r *rig, n *nodes.Node) { r.useBothClouds(); r.put(n, infra.StateTerminated) }, renews, stale("")},
		"stale as was noted":                    {func(r *rig, n *nodes.Node) { r.NoteReplaced(n) }, renews, stale("")},
		"a tombstone holds nothing":             {func(r *rig, n *nodes.Node) { r.put(n, infra.StateTerminated) }, nothing, shown{}},

		"another policy's is not asked for":  {func(r *rig, n *nodes.Node) { r.foreign = append(r.foreign, n) }, renews, shown{Asked: -1}},
		"nor another source's":               {func(_ *rig, n *nodes.Node) { n.ProviderID = "aws:///z/i-1" }, renews, shown{Asked: -1}},
		"nor one whose providerID is broken": {func(_ *rig, n *nodes.Node) { n.ProviderID = "fake://?" }, renews, shown{Asked: -1}},
	} {
		r := newRig(t)
		r.ready("north/found")
		missed := r.missing("south/m")
		test.before(r, missed)
		r.survey()
		test.after(r, missed)
		// The table's counts are relative to two Nodes asked for, and one found.
		test.want.Surveyed, test.want.Asked, test.want.Found = true, test.want.Asked+2, test.want.Found+1
		got := r.Trust()
		if got.Unidentified = nil; !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", what, got, test.want)
		}
	}
}

func TestAMissedNodeHoldsAbsenceButNoTombstone(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	missed, absent, destroyed := r.missing("missed"), r.dead("absent"), r.dead("destroyed")
	r.put(destroyed, infra.StateTerminated)

	r.expectSays(fmt.Sprint(r.expect(absent, "MachineAbsent SurveyPending").Doubts), "fake does not find the Ready Node missed")
	r.renew(missed)
	r.expectSays(fmt.Sprint(r.expect(absent, "MachineAbsent SourceBlind").Doubts), "fake does not find missed", "Check that the credential")
	r.expect(destroyed, "MachineTerminated")

	// As a witness it is found, which brings the survey forward.
	r.put(missed, infra.StateRunning)
	r.expect(absent, "MachineAbsent")
}

func TestStaleNodesAreReportedInOrder(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"b", "c", "a"} {
		r.put(r.missing(name), infra.StateTerminated)
	}
	r.survey()
	for _, n := range r.pool.Cluster {
		r.renew(n)
	}
	if got := fmt.Sprint(r.Trust().Stale); got != "[{a a } {b b } {c c }]" {
		t.Errorf("got %s", got)
	}
}

func TestAbsenceRestsOnARecentSurvey(t *testing.T) {
	for what, test := range map[string]struct {
		age     time.Duration
		arrange func(*rig, *existence.Question)
		again   bool
	}{
		"ten minutes old":          {10 * time.Minute, func(*rig, *existence.Question) {}, false},
		"older":                    {10*time.Minute + time.Second, func(*rig, *existence.Question) {}, true},
		"from before the question": {time.Second, func(r *rig, q *existence.Question) { q.SurveySince = r.now }, true},
		"a new one is requested":   {time.Second, func(r *rig, _ *existence.Question) { r.RequestSurvey() }, true},
		"a witness is lost":        {time.Second, func(r *rig, _ *existence.Question) { r.destroy(r.pool.Cluster[0]) }, true},
		"a tombstone needs none":   {time.Hour, func(r *rig, q *existence.Question) { r.put(q.Node, infra.StateTerminated) }, false},
		"nor does a live machine":  {time.Hour, func(r *rig, q *existence.Question) { r.put(q.Node, infra.StateRunning) }, false},
	} {
		r := newRig(t)
		r.ready("witness")
		question := existence.Question{Node: r.dead("dead")}
		r.survey()
		r.pass(test.age)
		r.ready("newcomer")
		test.arrange(r, &question)
		if r.ask(question); (r.Trust().Asked == 2) != test.again {
			t.Errorf("%s: got %+v, want a new survey: %t", what, r.Trust(), test.again)
		}
	}
}

func TestTheScheduleOfSurveys(t *testing.T) {
	r := newRig(t)
	r.ready("found")
	if r.Trust().Surveyed || r.NextSurveyStep(interval).After(r.now) {
		t.Fatal("the first survey is not due at once")
	}
	expectPauses := func(what string, want ...time.Duration) {
		t.Helper()
		var got []time.Duration
		for range want {
			r.surveyStep()
			got = append(got, r.NextSurveyStep(interval).Sub(r.now))
			r.now = r.NextSurveyStep(interval)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	expectPauses("clean", time.Hour, time.Hour)
	r.cloud.GetErrs = map[string]error{"": errors.New("503")}
	expectPauses("failing", interval, 2*interval, 4*interval, 8*interval, 16*interval, time.Hour, time.Hour)
	r.cloud.GetErrs = nil
	r.surveyStep()
	r.RequestSurvey()
	expectPauses("requested", interval/5, time.Hour)

	r.missing("missed")
	r.cloud.Gets = nil
	const poll = nodes.DefaultLeaseDuration / 4
	expectPauses("following a Lease", poll, poll, poll, poll, poll, time.Hour-5*poll)
	if len(r.cloud.Gets) != 1 {
		t.Errorf("following a Lease cost the calls %v", r.cloud.Gets)
	}
}
