package lifecycle

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// markShutdown does for a stopped machine what a cloud controller manager would.
func (s *step) markShutdown() {
	if s.Policy.Mode != v1alpha1.ModeAutomatic || s.isLeftAlone() || s.isVetoed() {
		return
	}
	stopped := s.isKeptFor(existence.Stopped) || s.decisive().Outcome == existence.PoweredOff
	if s.Node.Marks.Shutdown {
		// A kubelet that reports is back, even if its Node is not Ready.
		s.decision.Marks.Shutdown = stopped || s.Node.Health != nodes.Unhealthy
		return
	}
	if !stopped || s.Node.ShutDown {
		return
	}
	// Only an answer that has just come in, and that counts, sets the taint.
	if s.Answer == nil || s.askedEarly() {
		return
	}
	if s.Lease == nil {
		s.need(NeedLease)
		return
	}
	s.decision.Marks.Shutdown = !s.Lease.Recent(s.Now) && !s.Node.ShowsLife(s.Now)
}
