package trust_test

import (
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// lastCheck deletes a Node whose machine is gone, and returns the question that comes before its claims are deleted.
func (r *rig) lastCheck(n *nodes.Node) existence.Question {
	prior := r.ask(existence.Question{Node: n}).Sources
	r.pool.Cluster = slices.DeleteFunc(r.pool.Cluster, func(other *nodes.Node) bool { return other == n })
	r.pass(graceWindow)
	return existence.Question{Node: n, Prior: prior, Deleted: true, Direct: true, SurveySince: r.now}
}

func TestTheLastCheckAboutADeletedNodeNeedsProof(t *testing.T) {
	wrongProject := func(r *rig) { r.cloud.Machines = nil }
	for what, test := range map[string]struct {
		since         func(r *rig, deleted, witness *nodes.Node)
		want, witness string
	}{
		"nothing has changed":   {func(*rig, *nodes.Node, *nodes.Node) {}, "MachineAbsent", "w"},
		"no Node is Ready":      {func(r *rig, _, witness *nodes.Node) { r.silence(witness) }, "MachineAbsent Unwitnessed", ""},
		"the source went blind": {func(r *rig, _, _ *nodes.Node) { wrongProject(r) }, "MachineAbsent Unwitnessed SurveyPending", ""},
		"a wrong project's token": {func(r *rig, _, _ *nodes.Node) {
			wrongProject(r)
			r.restart("v2")
		}, "MachineAbsent Unwitnessed SurveyPending", ""},
		"the machine is back": {func(r *rig, deleted, _ *nodes.Node) { r.put(deleted, infra.StateRunning) }, "MachineRunning", ""},
	} {
		for key, arrange := range map[string]func(r *rig, all ...*nodes.Node){"by its id": func(*rig, ...*nodes.Node) {}, "by a remembered id": rememberWithoutIDs} {
			t.Run(what+", "+key, func(t *testing.T) {
				r := newRig(t)
				witness := r.ready("w")
				deleted := r.ready("deleted")
				arrange(r, witness, deleted)
				r.destroy(r.silence(deleted))
				question := r.lastCheck(deleted)
				if evidence := existence.Decisive(question.Prior).Evidence; evidence != v1alpha1.EvidenceAbsent {
					t.Fatalf("the Node went on %s evidence", evidence)
				}

				test.since(r, deleted, witness)
				got := r.expectAnswer(r.ask(question), test.want)
				if got.Verdict == v1alpha1.VerdictGone && got.Witness != test.witness {
					t.Errorf("the witness is %q, want %q", got.Witness, test.witness)
				}
			})
		}
	}
}

// rememberWithoutIDs takes the Nodes' providerIDs away, and has their machines remembered.
func rememberWithoutIDs(r *rig, all ...*nodes.Node) {
	for _, n := range all {
		n.ProviderID = ""
	}
	r.RequestIdentify()
	r.live(time.Minute, all...)
}

func TestTheLookForADeletedNodesMachineNeedsNoWitness(t *testing.T) {
	r := newRig(t)
	r.ready("w")
	question := r.lastCheck(r.dead("deleted"))
	question.Direct = false
	r.cloud.Machines = nil
	r.expectAnswer(r.ask(question), "MachineAbsent")
}
