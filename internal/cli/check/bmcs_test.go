package check

import (
	"errors"
	"slices"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/source/redfish"
)

func TestOnlyAFaultOfTheListFailsTheCheckOfBMCs(t *testing.T) {
	var report Report
	noteBMCs(report.about("BMCs"), redfish.Inspection{
		Skipped: []error{errors.New("entry 4: it has no url")},
		BMCs: []redfish.BMC{
			{Address: "a", Fingerprint: "0A", Power: []string{"On", "Off"}},
			{Address: "b", Fingerprint: "0B", Problem: errors.New("it is not trusted"), Misconfigured: true},
			{Address: "c", Problem: errors.New("it does not answer")},
		},
	})
	want := []Finding{
		{"BMCs", Failed, "Skipped entry 4: it has no url."},
		{"BMCs", OK, "a says On, Off. It shows the fingerprint 0A"},
		{"BMCs", Failed, "b: it is not trusted. It shows the fingerprint 0B"},
		{"BMCs", Warning, "From here, c: it does not answer."},
	}
	if !slices.Equal(report.Findings, want) {
		t.Errorf("got %v", report.Findings)
	}
}
