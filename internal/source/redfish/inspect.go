package redfish

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Inspection is how each entry of a Secret's list fares.
type Inspection struct {
	// BMCs are in the order of the list.
	BMCs []BMC
	// Skipped has an error for each entry that cannot be used.
	Skipped []error
}

// BMC is what one BMC answered.
type BMC struct {
	Address string
	// Fingerprint is that of the certificate which it showed, trusted or not. It is empty if it showed none.
	Fingerprint string
	// Power holds the PowerState of each system that could be read.
	Power []string
	// Problem is why some or all of its systems could not be read, or nil.
	Problem error
	// Misconfigured is true if the Problem lies in the credential or the certificate, and so is the same from anywhere.
	Misconfigured bool
}

// Inspect is for a command. It reads the BMCs that no source of this process has read, so that a wrong password is tried only once.
func Inspect(ctx context.Context, env *connect.Env) (Inspection, error) {
	s, err := newSource(env)
	if err != nil {
		return Inspection{}, err
	}
	defer s.release()
	inspection := Inspection{BMCs: make([]BMC, len(s.bmcs)), Skipped: s.skipped}
	connect.InParallel(s.bmcs, bmcsAtOnce, func(i int, b *bmc) {
		listed := s.list(ctx, b, waitInFull, time.Time{})
		report := BMC{Address: b.address, Fingerprint: listed.fingerprint, Problem: listed.problem()}
		report.Misconfigured = isAny(report.Problem, errRefused, errForbidden, errUntrusted)
		for _, system := range listed.systems {
			if system.err == nil {
				report.Power = append(report.Power, string(system.power))
			}
		}
		inspection.BMCs[i] = report
	})
	return inspection, nil
}
