package v1alpha1

import "cmp"

// Default fills in what the API server would, for a policy that has not been through one.
func (s *NodeCleanupPolicySpec) Default() {
	s.Mode = cmp.Or(s.Mode, ModeDryRun)
	s.NotReadyFor = cmp.Or(s.NotReadyFor, "5m")
	s.Confirmations = cmp.Or(s.Confirmations, 3)
	s.GraceWindow = cmp.Or(s.GraceWindow, "5m")
	s.Witnesses = cmp.Or(s.Witnesses, WitnessesRequired)
	s.Probe = cmp.Or(s.Probe, ProbeEnabled)
	s.StoppedMachines = cmp.Or(s.StoppedMachines, Keep)
	s.ControlPlane = cmp.Or(s.ControlPlane, Keep)
	s.ManagedNodes = cmp.Or(s.ManagedNodes, Keep)
	s.Drain.Timeout = cmp.Or(s.Drain.Timeout, "1m")
	s.Drain.Volumes = cmp.Or(s.Drain.Volumes, VolumesRelease)
	s.Limits.DeletionsPerHour = cmp.Or(s.Limits.DeletionsPerHour, new(int32(50)))
	s.Limits.MassFailurePercent = cmp.Or(s.Limits.MassFailurePercent, new(int32(30)))
	s.Limits.SettleFor = cmp.Or(s.Limits.SettleFor, "1h")
	s.Restore = cmp.Or(s.Restore, RestoreAutomatic)
	s.KeepRecordsFor = cmp.Or(s.KeepRecordsFor, "168h")
	if s.Notify != nil {
		s.Notify.Format = cmp.Or(s.Notify.Format, NotifyJSON)
	}
	for _, source := range s.Sources {
		if source.Talos != nil {
			source.Talos.AbsentFor = cmp.Or(source.Talos.AbsentFor, "20m")
		}
		if source.Lease != nil {
			source.Lease.SilentFor = cmp.Or(source.Lease.SilentFor, "1h")
		}
	}
}
