package conformance

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// Finding is an observation as a record would show it under the default policy, with the facts that a record leaves out.
type Finding struct {
	v1alpha1.SourceVerdict
	Observation existence.Observation
	PoweredOff  bool
	// Sighted is true if the Node could serve as a witness.
	Sighted   bool
	MachineID string
	OtherNode string
}

// Judge returns the Finding for each observation.
func Judge(observations []existence.Observation) []Finding {
	findings := make([]Finding, len(observations))
	for i, observation := range observations {
		judged := existence.Rules{}.Judge(observation)
		findings[i] = Finding{
			SourceVerdict: judged.Verdict(""),
			Observation:   observation,
			PoweredOff:    observation.State == existence.StateOff,
			Sighted:       judged.ProvesSight(),
			MachineID:     observation.Machine.ID,
			OtherNode:     observation.Machine.OtherNode,
		}
	}
	return findings
}

// Exists says whether the source found the machine.
func (f Finding) Exists() bool { return f.Observation.Exists() }

// Expect fails the test unless the finding has that verdict and evidence.
func Expect(t *testing.T, what string, got Finding, verdict v1alpha1.Verdict, evidence v1alpha1.Evidence) {
	t.Helper()
	if got.Verdict != verdict || got.Evidence != evidence {
		t.Errorf("%s: got %s %s (%s), want %s %s", what, got.Verdict, got.Evidence, got.Message, verdict, evidence)
	}
}
