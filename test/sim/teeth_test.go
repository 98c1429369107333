//go:build teeth

package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestRemovingARuleFromTheSourceFailsTheSimulation builds the simulation against an altered copy of one product file.
func TestRemovingARuleFromTheSourceFailsTheSimulation(t *testing.T) {
	const usual, optIn, rare = 1, firstOptInSeed + 1, firstRareSeed + 1
	for _, mutant := range []struct {
		removed, file, from, to string
		breaks                  invariant
		seed                    uint64
	}{
		{"the Lease veto", "lifecycle/count.go", "now time.Time) bool {\n\tif leaseChanged(lease, before) {", "now time.Time) bool {\n\treturn false\n\tif leaseChanged(lease, before) {", leaseRenews, usual},
		{"the witness rule", "lifecycle/holds.go", "return v1alpha1.HoldUnwitnessed", `return ""`, liveLoss, usual},
		{"the hold on a blind source", "lifecycle/holds.go", "return v1alpha1.HoldSourceBlind", `return ""`, liveLoss, usual},
		{"the reset of the count", "lifecycle/count.go", "s.reset(decisive.Reason, s.watchingMessage(decisive))",
			"s.Status.Reason, s.Status.Message = decisive.Reason, s.watchingMessage(decisive)", tooFewLooks, usual},
		{"the record before the cordon", "engine/write.go", "p.saveRefuted, p.writeRecord)", "p.saveRefuted, p.setMarks, p.writeRecord)", outOfOrder, usual},
		{"the uncordon before the record", "engine/write.go", "p.undoMarks, p.saveRefuted, p.writeRecord)", "p.saveRefuted, p.writeRecord, p.undoMarks)", outOfOrder, usual},
		{"the Lease after the record", "engine/write.go", "p.irreversible(decision) && !p.leaseIsLast", "false", outOfOrder, usual},
		{"the direct read before a failover", "lifecycle/failover.go", "case !s.justChecked() || s.surveyPending():", "case s.surveyPending():", failover, optIn},
		{"the fast track's need of hard evidence", "lifecycle/fasttrack.go", `v1alpha1.ReasonMachineAbsent && verdict.Machine != ""`, "v1alpha1.ReasonMachinePresumedGone", tooFewLooks, optIn},
		{"what contradicts a match", "existence/match/identify.go", `finding.NoIdentity = m.contradiction(node, found);`, `finding.NoIdentity = "";`, wrongMachine, usual},
		{"forgetting on a new id, UUID or boot", "existence/identity.go", "return i.Node != nodeDigest(node) || !i.Checked(node) &&", `return i.Node == "" || false &&`, wrongMachine, usual},
		{"following a miss between surveys", "existence/trust/identify.go", "c.amendSurvey(pool, batch, results)", "_ = results", liveLoss, rare},
		{"the miss of a remembered machine on the same boot", "existence/match/known.go", "&& subject.Known.Checked(node) {", "&& false {", liveLoss, rare},
		{"the slow mass failure", "lifecycle/cluster.go", "if !c.watchedFrom.IsZero() {", "if false {", held, rare},
		{"our own sight of a transition", "nodes/dating.go", "now.Sub(node.Transition) > stampTolerance", "false", tooFewLooks, rare},
		{"the hold on storage after a mass failure", "lifecycle/holds_storage.go", "&& s.Status.MassFailure != nil", "&& false", held, usual},
	} {
		t.Run(mutant.removed, func(t *testing.T) {
			original, dir := must(filepath.Abs(filepath.Join("../../internal", mutant.file))), t.TempDir()
			source := string(must(os.ReadFile(original)))
			if strings.Count(source, mutant.from) != 1 {
				t.Fatalf("%s must hold %q exactly once; bring the mutation up to date", mutant.file, mutant.from)
			}
			write := func(name string, content []byte) string {
				if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
					t.Fatal(err)
				}
				return filepath.Join(dir, name)
			}
			altered := write("altered.go", []byte(strings.Replace(source, mutant.from, mutant.to, 1)))
			overlay := write("overlay.json", must(json.Marshal(map[string]any{"Replace": map[string]string{original: altered}})))

			seed := fmt.Sprint("-seed=", mutant.seed)
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-run", "^TestInvariantsHold$", ".", "-lifetimes=200000", seed).CombinedOutput()
			_, verdict, failed := strings.Cut(string(output), ": seed ")
			if err == nil || !failed || !strings.Contains(verdict, "breaks: "+string(mutant.breaks)) {
				t.Fatalf("want %q broken, got:\n%s", mutant.breaks, output)
			}
			verdict, _, _ = strings.Cut(verdict, "\n")
			t.Log("seed " + verdict)
		})
	}
}
