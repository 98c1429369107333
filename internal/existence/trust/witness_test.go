package trust_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestWhoCanBeAWitness(t *testing.T) {
	const witnessed, unwitnessed = "MachineAbsent", "MachineAbsent Unwitnessed"
	foreign := func(r *rig) { r.foreign = append(r.foreign, r.ready("north/w")) }
	foundWith := func(version string) func(*rig, *existence.Question) {
		return func(r *rig, q *existence.Question) {
			foreign(r)
			q.Prior = []v1alpha1.SourceVerdict{{Source: "fake-1", FoundWith: version}}
		}
	}
	for what, test := range map[string]struct {
		arrange       func(*rig, *existence.Question)
		want, witness string
	}{
		"nobody":                   {func(*rig, *existence.Question) {}, unwitnessed, ""},
		"a Ready Node":             {func(r *rig, _ *existence.Question) { r.ready("north/w") }, witnessed, "w"},
		"not one that is NotReady": {func(r *rig, _ *existence.Question) { r.silence(r.ready("north/w")) }, unwitnessed, ""},
		"not one in another scope": {func(r *rig, _ *existence.Question) { r.ready("south/w") }, unwitnessed, ""},
		"not one that is missed":   {func(r *rig, _ *existence.Question) { r.missing("north/w") }, unwitnessed + " SurveyPending", ""},
		"not one without an id, for a suspect with one": {func(r *rig, q *existence.Question) {
			q.Node.ProviderID, r.ready("w").ProviderID = "fake://suspect", ""
		}, unwitnessed, ""},
		"one with an id that is found by name, for a suspect without": {func(r *rig, q *existence.Question) {
			q.Node.ProviderID = ""
			r.ready("south/w")
		}, "MachinePresumedGone", "w"},
		"not one whose machine has another name": {func(r *rig, q *existence.Question) {
			q.Node.ProviderID, r.ready("w").Name = "", "renamed"
		}, "MachinePresumedGone Unwitnessed", ""},

		"not another policy's":                  {func(r *rig, _ *existence.Question) { foreign(r) }, unwitnessed, ""},
		"unless ids name the scope":             {func(r *rig, _ *existence.Question) { foreign(r); r.cloud.NamesScope = true }, witnessed, "w"},
		"or the source has found the suspect":   {foundWith("v1"), witnessed, "w"},
		"which other settings do not count for": {foundWith("v0"), unwitnessed, ""},
		"or a survey found it while it was Ready": {func(r *rig, q *existence.Question) {
			foreign(r)
			r.put(q.Node, infra.StateRunning)
			q.Node.Health = nodes.Ready
			r.survey()
			r.silence(q.Node)
			r.destroy(q.Node)
			r.survey()
		}, witnessed, "w"},

		"a tombstone needs none": {func(r *rig, q *existence.Question) { r.put(q.Node, infra.StateTerminated) }, "MachineTerminated", ""},
		"the successor of a superseded Node": {func(r *rig, q *existence.Question) {
			r.put(q.Node, infra.StateRunning)
			successor := r.missing("successor")
			successor.ProviderID, successor.Created = q.Node.ProviderID, r.now.Add(time.Minute)
			r.foreign = append(r.foreign, successor)
		}, "Superseded", "successor"},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t)
			question := existence.Question{Node: r.dead("north/suspect")}
			test.arrange(r, &question)
			if got := r.expectAnswer(r.ask(question), test.want); got.Witness != test.witness {
				t.Errorf("the witness is %q, want %q", got.Witness, test.witness)
			}
		})
	}
}

func TestThreeWitnessesAreAskedAndThoseThatASurveyFoundComeFirst(t *testing.T) {
	r := newRig(t)
	for i := range 4 {
		r.missing(fmt.Sprint("missed-", i))
	}
	for i := range 4 {
		r.ready(fmt.Sprint("found-", i))
	}
	dead := r.dead("dead")
	for _, kind := range []string{"missed", "found"} {
		r.cloud.Gets = nil
		r.ask(existence.Question{Node: dead})
		want := []string{dead.ProviderID, "fake://" + kind + "-0", "fake://" + kind + "-1", "fake://" + kind + "-2"}
		if got := r.cloud.Gets[0].IDs; !slices.Equal(got, want) {
			t.Errorf("asked for %v, want %v", got, want)
		}
	}
}

func TestASurveyThatFailsInAScopeHoldsThatScope(t *testing.T) {
	r := newRig(t)
	r.ready("north/a")
	r.ready("south/b")
	north, south, noID := r.dead("north/x"), r.dead("south/y"), r.dead("z")
	noID.ProviderID = ""
	r.cloud.GetErrs = map[string]error{"south": errors.New("503")}

	r.expect(north, "MachineAbsent")
	r.expect(south, "SourceUnknown")
	doubts := r.expect(noID, "MachinePresumedGone Unwitnessed").Doubts
	r.expectSays(fmt.Sprint(doubts), "could not look up every Ready Node: b: 503")

	// A witness that is found in spite of the survey brings a new one.
	r.cloud.GetErrs = nil
	r.expect(south, "MachineAbsent")
}

func TestASourceThatJudgesByHeartbeatsNeedsAnyLiveNodeAndNoSurvey(t *testing.T) {
	r := newRig(t)
	source := &rollCall{info: existence.Info{ByHeartbeat: true}}
	r.use(source)
	if trust := r.Trust(); !trust.Surveyed || !trust.NeedsNoSurvey {
		t.Errorf("got %+v", trust)
	}
	r.missing("silent-but-ready")
	r.foreign = append(r.foreign, r.missing("foreign"))
	dead := r.dead("dead")
	r.expectSays(fmt.Sprint(r.expect(dead, "MachinePresumedGone Unwitnessed").Doubts), "no other Node renews its Lease")

	source.present = []string{"foreign"}
	if got := r.expect(dead, "MachinePresumedGone"); got.Witness != "foreign" || got.GoneKey != "" {
		t.Errorf("got %+v, want a witness, and nothing to refute", got)
	}
}
