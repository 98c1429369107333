package trust_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

func TestARoundAnswersEveryQuestionWithOneLookup(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	dead, cutOff, broken, foreign := r.dead("dead"), r.silence(r.ready("cut-off")), r.dead("broken"), r.dead("foreign")
	broken.ProviderID, foreign.ProviderID = "fake://?", "aws:///z/i-1"
	r.survey()
	r.cloud.Gets = nil

	answers := r.Round(t.Context(), r.pool, []existence.Question{{Node: foreign}, {Node: dead, Direct: true}, {Node: broken}, {Node: cutOff}})
	for i, want := range []string{"NoSource", "MachineAbsent", "SourceUnknown", "MachineRunning"} {
		if r.expectAnswer(answers[i], want); !answers[i].At.Equal(r.now) || !answers[i].Done.Equal(r.now) {
			t.Errorf("answer %d is from %s to %s", i, answers[i].At, answers[i].Done)
		}
	}
	if want := []providerdouble.Get{{IDs: []string{"fake://dead", "fake://cut-off", "fake://witness"}, Direct: true}}; !reflect.DeepEqual(r.cloud.Gets, want) {
		t.Errorf("made the calls %v, want %v", r.cloud.Gets, want)
	}
	if !r.Claims(broken) || r.Claims(foreign) || !reflect.DeepEqual(r.NotMine().Sources, answers[0].Sources) {
		t.Errorf("Claims or NotMine disagrees with the round: %+v", r.NotMine())
	}
}

func TestAnErrorIsScrubbed(t *testing.T) {
	r := newRig(t)
	r.cloud.GetErrs = map[string]error{"": errors.New("401 for " + credential)}
	r.expectSays(r.expect(r.dead("dead"), "SourceUnknown").Message, "401 for [redacted]")
}

func TestOnlyAMachineThatIsFullyOffCanCountAsAbsent(t *testing.T) {
	for _, test := range []struct {
		state     infra.State
		offIsGone bool
		want      string
	}{
		{infra.StateOff, false, "MachineStopped"},
		{infra.StateOff, true, "MachinePoweredOff"},
		{infra.StateHalted, true, "MachineStopped"},
	} {
		r := newRig(t)
		r.pool.Rules.OffIsGone = test.offIsGone
		r.ready("witness")
		stopped := r.dead("stopped")
		r.put(stopped, test.state)
		if got := r.expect(stopped, test.want); (got.Evidence == v1alpha1.EvidenceAbsent) != (test.want == "MachinePoweredOff") {
			t.Errorf("%s has the evidence %q", got.Reason, got.Evidence)
		}
	}
}

func TestSourcesOfOneKindAreJudgedTogether(t *testing.T) {
	r := newRig(t)
	r.useBothClouds()
	r.ready("first")
	second, cutOff, dead := r.missing("second"), r.dead("cut-off"), r.dead("dead")
	r.secondCloud.Machines = []infra.Machine{{ID: second.ProviderID}, {ID: cutOff.ProviderID, State: infra.StateRunning}}

	r.expect(dead, "MachineAbsent")
	answer := r.ask(existence.Question{Node: cutOff})
	if r.expectAnswer(answer, "MachineRunning"); answer.Sources[0].GoneKey != "" {
		t.Errorf("a miss of another project's machine could be refuted: %+v", answer.Sources[0])
	}
	r.secondCloud.GetErrs = map[string]error{"": errors.New("503")}
	r.expect(dead, "SourceUnknown")
}

func TestASourceThatCannotSeeTheMachineAddsNothingToTheEvidence(t *testing.T) {
	const presumed, absent = v1alpha1.EvidencePresumed, v1alpha1.EvidenceAbsent
	supersede := func(r *rig, n *nodes.Node) {
		r.put(n, infra.StateRunning)
		successor := r.missing("successor")
		successor.ProviderID, successor.Created = n.ProviderID, r.now.Add(time.Minute)
	}
	for what, test := range map[string]struct {
		arrange  func(*rig, *nodes.Node)
		want     string
		evidence v1alpha1.Evidence
	}{
		"it runs under a newer Node": {supersede, "Superseded", presumed},
		"the other has a tombstone": {func(r *rig, n *nodes.Node) {
			supersede(r, n)
			r.secondCloud.Machines = append(r.secondCloud.Machines, infra.Machine{ID: n.ProviderID, State: infra.StateTerminated})
		}, "Superseded", presumed},
		"it is powered off":                  {func(r *rig, n *nodes.Node) { r.put(n, infra.StateOff) }, "MachinePoweredOff", absent},
		"a tombstone has its name":           {func(r *rig, n *nodes.Node) { r.put(n, infra.StateTerminated); n.ProviderID = "" }, "MachinePresumedGone", presumed},
		"only the other misses it by a UUID": {func(_ *rig, n *nodes.Node) { n.ProviderID = "" }, "MachinePresumedGone", presumed},
	} {
		for _, order := range [][2]int{{0, 1}, {1, 0}} {
			t.Run(what, func(t *testing.T) {
				const witnessUUID = "bbbbbbbb-9abc-def0-1122-334455667788"
				r := newRig(t)
				traits := providerdouble.Traits()
				traits.UUIDIsID, r.pool.Rules.OffIsGone = true, true
				other, err := match.New(r.secondCloud, traits, []v1alpha1.MatchKey{v1alpha1.MatchBySystemUUID}, nil)
				if err != nil {
					t.Fatal(err)
				}
				sources := []existence.Source{r.sourceFor(r.cloud), other}
				r.use(sources[order[0]], sources[order[1]])
				r.ready("first")
				r.missing("second").SystemUUID = witnessUUID
				r.secondCloud.Machines = []infra.Machine{{ID: "fake://second", UUID: witnessUUID}}
				suspect := r.dead("suspect")
				suspect.SystemUUID = "aaaaaaaa-9abc-def0-1122-334455667788"

				test.arrange(r, suspect)
				if got := r.expect(suspect, test.want); got.Evidence != test.evidence {
					t.Errorf("the evidence is %s, want %s", got.Evidence, test.evidence)
				}
			})
		}
	}
}

func TestATombstoneNeedsNoWitnessBesideAMachineThatIsSeen(t *testing.T) {
	r := newRig(t)
	r.useBothClouds()
	r.pool.Rules.OffIsGone = true
	r.ready("witness")
	suspect := r.dead("suspect")
	r.put(suspect, infra.StateOff)
	r.secondCloud.Machines = []infra.Machine{{ID: suspect.ProviderID, State: infra.StateTerminated}}
	r.expect(suspect, "MachinePoweredOff")
}

func TestAbsenceCountsOnlyAfterAbsentForWithNoBreak(t *testing.T) {
	r := newRig(t)
	source := &rollCall{info: existence.Info{AbsentFor: 10 * time.Minute}}
	r.use(source)
	r.ready("witness")
	start, question := r.now, existence.Question{Node: r.dead("suspect")}
	for _, step := range []struct {
		minute  int
		present string
		want    string
		goneAt  int
	}{
		{0, "", "AwaitingTimeout", 10},
		{9, "", "AwaitingTimeout", 10},
		{10, "", "MachinePresumedGone", 0},
		{11, "suspect", "MachineRunning", 0},
		{12, "", "AwaitingTimeout", 22},
	} {
		r.now, source.present = start.Add(time.Duration(step.minute)*time.Minute), []string{"witness", step.present}
		answer := r.ask(question)
		if r.expectAnswer(answer, step.want); int(max(0, answer.GoneAt.Sub(start)).Minutes()) != step.goneAt {
			t.Errorf("minute %d: gone at %s, want minute %d", step.minute, answer.GoneAt, step.goneAt)
		}
		question.Prior = answer.Sources
	}
}

func TestWhatCarriesOverFromOneVerdictToTheNext(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	suspect := r.dead("suspect")
	question := existence.Question{Node: suspect}
	check := func(want string, hasGoneKey bool, foundWith string) {
		t.Helper()
		answer := r.ask(question)
		if got := r.expectAnswer(answer, want); (got.GoneKey != "") != hasGoneKey || got.FoundWith != foundWith {
			t.Errorf("got %+v, want a goneKey: %t, found with %q", got, hasGoneKey, foundWith)
		}
		question.Prior = answer.Sources
	}
	check("MachineAbsent", true, "")
	r.cloud.GetErrs = map[string]error{"": errors.New("503")}
	check("SourceUnknown", true, "")
	r.cloud.GetErrs = nil
	r.put(suspect, infra.StateRunning)
	check("MachineRunning", false, "v1")
	r.destroy(suspect)
	r.restart("v2")
	check("MachineAbsent", true, "v1")
}

func TestADeletedNodesMachineHasReturned(t *testing.T) {
	lagging := func(silentFor time.Duration) func(*rig, *nodes.Node) {
		return func(r *rig, n *nodes.Node) {
			r.use(&rollCall{info: existence.Info{SightingLag: time.Hour}, present: []string{n.Name}})
			r.pass(silentFor)
		}
	}
	for what, test := range map[string]struct {
		arrange func(*rig, *nodes.Node)
		want    bool
	}{
		"if it runs":                        {func(r *rig, n *nodes.Node) { r.put(n, infra.StateRunning) }, true},
		"not if it is still gone":           {func(*rig, *nodes.Node) {}, false},
		"not if it is off":                  {func(r *rig, n *nodes.Node) { r.put(n, infra.StateOff) }, false},
		"not if it is being destroyed":      {func(r *rig, n *nodes.Node) { r.put(n, infra.StateOther) }, false},
		"not while the sighting may be old": {lagging(59 * time.Minute), false},
		"once the sighting must be new":     {lagging(time.Hour), true},
		"not if a new Node is joining from it": {func(r *rig, n *nodes.Node) {
			r.put(n, infra.StateRunning)
			joining := r.dead("joining")
			joining.ProviderID, joining.Created = n.ProviderID, r.now.Add(time.Minute)
		}, false},
	} {
		r := newRig(t)
		r.ready("witness")
		deleted := &nodes.Node{Name: "deleted", UID: "deleted", ProviderID: "fake://deleted", Health: nodes.Silent, Since: r.now}
		test.arrange(r, deleted)
		answer := r.ask(existence.Question{Node: deleted, Deleted: true})
		if answer.Returned != test.want {
			t.Errorf("%s: got %+v", what, answer)
		}
		if len(r.cloud.Lists) > 0 || len(r.cloud.Gets) > 1 || answer.Sources[0].Witness != "" {
			t.Errorf("%s: a sighting needs no witness, survey or list, but cost %v and %v", what, r.cloud.Gets, r.cloud.Lists)
		}
	}
}
