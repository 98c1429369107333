package trust_test

import (
	"errors"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

func TestATakeoverThatAnySourceListsKeepsTheNodeForGood(t *testing.T) {
	r := newRig(t)
	r.useBothClouds()
	witness, takenOver, dead := r.ready("witness"), r.dead("taken-over"), r.dead("dead")
	r.put(takenOver, infra.StateTerminated)
	r.secondCloud.Machines = []infra.Machine{r.replacement(takenOver), {ID: witness.ProviderID}}
	answers := r.Round(t.Context(), r.pool, []existence.Question{{Node: takenOver}, {Node: dead}})
	r.expectAnswer(answers[0], heldAsStale)
	r.expectAnswer(answers[1], "MachineAbsent")

	r.secondCloud.Machines = r.secondCloud.Machines[1:]
	r.restart("v2")
	r.expect(takenOver, heldAsStale)
}

func TestTakeoversCostOneWholeListForEachOutage(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	suspect := r.silence(r.ready("suspect"))
	for _, step := range []struct {
		what    string
		arrange func()
		want    string
		lists   int
	}{
		{"the machine runs", func() {}, "MachineRunning", 0},
		{"a partial list", func() {
			r.destroy(suspect)
			r.cloud.Gaps = map[infra.Keys]error{infra.ByName: errors.New("a zone is down")}
		}, "MachineAbsent", 1},
		{"a whole list", func() { r.cloud.Gaps = nil }, "MachineAbsent", 1},
		{"the next check", func() {}, "MachineAbsent", 0},
		{"after a survey", r.survey, "MachineAbsent", 0},
		{"another outage", func() { r.pass(time.Minute); r.silence(suspect) }, "MachineAbsent", 1},
	} {
		step.arrange()
		r.cloud.Lists = nil
		if r.expect(suspect, step.want); len(r.cloud.Lists) != step.lists {
			t.Errorf("%s: %d lists, want %d", step.what, len(r.cloud.Lists), step.lists)
		}
	}
}

func TestAListForTakeoversThatFailsKeepsTheNode(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	suspect := r.silence(r.ready("suspect"))
	r.put(suspect, infra.StateTerminated)
	r.cloud.ListErr = errors.New("403 for " + credential)
	r.expectSays(r.expect(suspect, "SourceUnknown").Message, "may have taken the Node over", "403 for [redacted]")
	r.cloud.ListErr = nil
	r.expect(suspect, "MachineTerminated")
}

func TestTheLastCheckAboutADeletedNodeLooksForATakeoverAgain(t *testing.T) {
	r := newRig(t)
	r.ready("witness")
	deleted := r.dead("deleted")
	r.expect(deleted, "MachineAbsent")

	r.pass(graceWindow)
	r.cloud.Machines = append(r.cloud.Machines, r.replacement(deleted))
	question := existence.Question{Node: deleted, Deleted: true, Direct: true, SurveySince: r.now}
	if decisive := existence.Decisive(r.ask(question).Sources); decisive.Reason != existence.Stale.Reason() {
		t.Errorf("got %s, although the list now shows a machine that took the Node over", decisive.Reason)
	}
}
