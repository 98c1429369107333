package explain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// silentNode returns the Facts of a Node under an Automatic policy, whose record is in that phase for that outcome.
func silentNode(phase v1alpha1.Phase, outcome existence.Outcome, edits ...func(*Facts)) Facts {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	var verdict v1alpha1.SourceVerdict
	outcome.WriteTo(&verdict)
	sources := []v1alpha1.SourceVerdict{verdict}
	f := Facts{
		Now:      now,
		Node:     &nodes.Node{Name: "n", UID: "uid", Health: nodes.Silent, Since: now.Add(-time.Hour)},
		Policies: []v1alpha1.NodeCleanupPolicy{{Spec: v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic}}},
		History: []v1alpha1.NodeCleanup{{
			Spec:   v1alpha1.NodeCleanupSpec{NodeName: "n", NodeUID: "uid"},
			Status: v1alpha1.NodeCleanupStatus{Phase: phase, Reason: existence.Decisive(sources).Reason, Sources: sources},
		}},
	}
	for _, edit := range edits {
		edit(&f)
	}
	return f
}

func retired(f *Facts) {
	f.History[0].Spec.Retirement = lifecycle.NewRetirement(f.Node, "ada", "scrapped", f.Now)
}

func voided(f *Facts) { f.History[0].Status.VoidRetirement = &f.History[0].Spec.Retirement.At }

func TestWhereRetireIsOffered(t *testing.T) {
	const watching, held = v1alpha1.PhaseWatching, v1alpha1.PhaseHeld
	heldBy := func(name v1alpha1.Hold) func(*Facts) {
		return func(f *Facts) {
			status := &f.History[0].Status
			status.HoldDetails = append(status.HoldDetails, v1alpha1.HoldDetail{Name: name, Approvable: name.Approvable()})
		}
	}
	for name, test := range map[string]struct {
		facts Facts
		want  bool
	}{
		"during a time-out":           {silentNode(watching, existence.Waiting), true},
		"with no source":              {silentNode(watching, existence.NotMine), true},
		"with a source that fails":    {silentNode(watching, existence.Unknown), true},
		"a machine that is off":       {silentNode(watching, existence.Stopped), true},
		"one that is failed over":     {silentNode(v1alpha1.PhaseFailedOver, existence.PoweredOff), true},
		"volumes, on a presumption":   {silentNode(held, existence.Presumed, heldBy(v1alpha1.HoldStorage)), true},
		"after a retirement is void":  {silentNode(watching, existence.Waiting, retired, voided), true},
		"where an approval is enough": {silentNode(held, existence.Presumed, heldBy(v1alpha1.HoldHostAnswers)), false},
		"behind a firm hold":          {silentNode(held, existence.Presumed, heldBy(v1alpha1.HoldStorage), heldBy(v1alpha1.HoldMissingPermission)), false},
		"during the count":            {silentNode(v1alpha1.PhaseConfirming, existence.Presumed), false},
		"a machine that runs":         {silentNode(watching, existence.Running), false},
		"once it is retired":          {silentNode(watching, existence.Waiting, retired), false},
		"a kubelet that reports":      {silentNode(watching, existence.Unknown, func(f *Facts) { f.Node.Health = nodes.Unhealthy }), false},
		"under an opt-out":            {silentNode(watching, existence.Waiting, func(f *Facts) { f.Node.OptOut.Always = true }), false},
		"under a DryRun":              {silentNode(watching, existence.Waiting, func(f *Facts) { f.Policies[0].Spec.Mode = v1alpha1.ModeDryRun }), false},
	} {
		steps := test.facts.Explain("n").Next
		if got := slices.ContainsFunc(steps, func(step Step) bool { return step.Command == "kubectl node-cleanup retire n" }); got != test.want {
			t.Errorf("%s: got %+v", name, steps)
		}
	}
}

func TestARetirementIsShown(t *testing.T) {
	const said = `ada retired the Node, because "scrapped"`
	deleted := func(f *Facts) {
		f.Node = nil
		f.History[0].Status.Sources[0].Source = existence.FromRetirement
	}
	for name, test := range map[string]struct {
		facts  Facts
		counts bool
		says   string
	}{
		"it stands":      {silentNode(v1alpha1.PhaseWatching, existence.Waiting, retired), true, "earliest deletion as soon as a check finds no sign of life"},
		"it is void":     {silentNode(v1alpha1.PhaseWatching, existence.Waiting, retired, voided), false, "(now) " + said + "; a sign of life has voided that"},
		"it took effect": {silentNode(v1alpha1.PhaseDeleted, existence.Retired, retired, deleted), true, "(now) " + said},
	} {
		var page terminal.Page
		test.facts.Explain("n").Print(&page)
		got := strings.Join(strings.Fields(page.String()), " ")
		if !strings.Contains(got, test.says) || strings.Contains(got, "retired "+said) != test.counts {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
