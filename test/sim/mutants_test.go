//go:build teeth

package sim

// mutant is the product with one safeguard cut out.
type mutant struct {
	removed string
	// pkg is a folder under internal/. function is a name, or a receiver's type and a name, as in "step.reset".
	pkg, function string
	// body takes the place of the function's. The body may call original, which is the function as it was, with no receiver.
	body string
	// also holds the guards that would cover for the first, and that are cut out with it.
	also []cut
	// breaks is the invariant that must fail.
	breaks invariant
	// seed is where the search starts. If a change has made the search slow, put in the seed that the test logs.
	seed uint64
}

// cut gives a function another body, as the fields of the same names in a mutant do.
type cut struct{ pkg, function, body string }

func (m mutant) cuts() []cut { return append([]cut{{m.pkg, m.function, m.body}}, m.also...) }

var mutants = []mutant{
	{
		removed: "the Lease veto",
		pkg:     "lifecycle", function: "leaseRenews",
		body:   `return false`,
		breaks: leaseRenews, seed: 8,
	},
	{
		removed: "the witness rule",
		pkg:     "lifecycle", function: "facts.holdFor",
		body: `
			hold := original(doubt)
			if hold == v1alpha1.HoldUnwitnessed {
				return ""
			}
			return hold`,
		breaks: liveLoss, seed: 2060,
	},
	{
		removed: "the hold on a blind source",
		pkg:     "lifecycle", function: "facts.holdFor",
		body: `
			hold := original(doubt)
			if hold == v1alpha1.HoldSourceBlind {
				return ""
			}
			return hold`,
		breaks: liveLoss, seed: 72,
	},
	{
		removed: "the reset of the count",
		pkg:     "lifecycle", function: "step.reset",
		body: `
			if reason != v1alpha1.ReasonMachineRunning {
				original(reason, message)
				return
			}
			s.Status.Reason = reason
			s.Status.Message = message`,
		breaks: tooFewLooks, seed: 164,
	},
	{
		removed: "the record before the cordon",
		pkg:     "engine", function: "pass.writeRecord",
		body: `
			if err := p.setMarks(ctx, decision); err != nil {
				return err
			}
			return original(ctx, decision)`,
		breaks: outOfOrder, seed: 1,
	},
	{
		removed: "the uncordon before the record",
		pkg:     "engine", function: "pass.freeThenRecord",
		body: `
			if err := p.saveRefuted(ctx, decision); err != nil {
				return err
			}
			if err := p.writeRecord(ctx, decision); err != nil {
				return err
			}
			return p.undoMarks(ctx, decision)`,
		breaks: outOfOrder, seed: 175,
	},
	{
		removed: "the Lease after the record",
		pkg:     "engine", function: "pass.mustRereadLease",
		body:   `return false`,
		breaks: outOfOrder, seed: 14,
	},
	{
		removed: "the direct read before a failover",
		pkg:     "lifecycle", function: "facts.mayTaintNow",
		body:   `return !f.surveyIsPending()`,
		breaks: failover, seed: firstOptInSeed + 7,
	},
	{
		removed: "the fast track's need of hard evidence",
		pkg:     "existence", function: "Rules.TakesFastTrack",
		body: `
			if OutcomeOf(verdict) == Presumed {
				return r.FastTrack
			}
			return original(verdict)`,
		breaks: tooFewLooks, seed: firstOptInSeed + 59,
	},
	{
		removed: "what contradicts a match",
		pkg:     "existence/match", function: "round.contradiction",
		body:   `return ""`,
		breaks: wrongMachine, seed: 8157,
	},
	{
		removed: "forgetting on a new id, UUID or boot",
		pkg:     "existence", function: "Recall.isValid",
		body:   `return identity.Node != ""`,
		breaks: wrongMachine, seed: 79,
	},
	{
		removed: "following a miss between surveys",
		pkg:     "existence/trust/ready", function: "Tracker.amendSurvey",
		body:   `return`,
		breaks: liveLoss, seed: firstRareSeed + 37,
	},
	{
		removed: "the miss of a remembered machine on the same boot",
		pkg:     "existence/match", function: "isMissedOnSameBoot",
		body:   `return false`,
		breaks: liveLoss, seed: firstRareSeed + 10,
	},
	{
		removed: "the slow mass failure",
		pkg:     "lifecycle", function: "ClusterState.addSlowFailure",
		body:   `return`,
		breaks: held, seed: firstRareSeed + 44,
	},
	{
		removed: "our own sight of a transition",
		pkg:     "nodes", function: "dated",
		body: `
			if last != nil && !last.Transition.Equal(node.Transition) && node.Transition.Before(now) {
				return node.withSince(node.Transition)
			}
			return original(node, last, now)`,
		breaks: tooFewLooks, seed: firstRareSeed + 22,
	},
	{
		removed: "the hold on storage after a mass failure",
		pkg:     "lifecycle", function: "facts.mayStillWrite",
		body:   `return f.presumed()`,
		breaks: held, seed: 215,
	},
	{
		removed: "the end of a mass failure",
		pkg:     "lifecycle", function: "census.hasReplaced",
		body:   `return false`,
		breaks: deadStays, seed: 73,
	},
	{
		removed: "the count of a pool's replacements",
		pkg:     "lifecycle", function: "census.hasReplaced",
		body:   `return true`,
		breaks: held, seed: 10,
	},
	{
		removed: "the probe",
		pkg:     "existence/trust", function: "round.probeHosts",
		body:   `return`,
		breaks: reachableLoss, seed: 70,
	},
	{
		removed: "the Ready Node that vouches for a refusal",
		pkg:     "existence/trust", function: "round.readyNodeAccepts",
		body:   `return true`,
		breaks: deadStays, seed: 17,
	},
	{
		removed: "the UUID of a reinstall",
		pkg:     "existence", function: "lookalikes",
		body: `
			found := map[*nodes.Node]netip.Addr{}
			for _, silent := range silentAt[node.Addresses[0]] {
				if node.IsReady() {
					found[silent] = node.Addresses[0]
				}
			}
			return found`,
		breaks: falseSuccession, seed: 10,
	},
	{
		removed: "the address of a reinstall",
		pkg:     "existence", function: "lookalikes",
		body: `
			anywhere := *node
			anywhere.Addresses = nil
			for address := range silentAt {
				anywhere.Addresses = append(anywhere.Addresses, address)
			}
			return original(&anywhere, silentAt)`,
		breaks: falseSuccession, seed: 25,
	},
	{
		removed: "the bootID of a reinstall",
		pkg:     "existence", function: "HasOtherBoot",
		body:   `return true`,
		breaks: falseSuccession, seed: 35,
	},
	{
		removed: "the BMC's say over a time-out",
		pkg:     "existence", function: "setFallbacksAside",
		body: `
			for i := range verdicts {
				if len(fallbacks) > 0 && !slices.Contains(fallbacks, verdicts[i].Source) {
					setAside(&verdicts[i], "the time-out decides")
				}
			}`,
		breaks: poweredLoss, seed: 71,
	},
	{
		removed: "a running machine's say over a retirement",
		pkg:     "existence", function: "withRetirement",
		body:   `return original(nil, retirement)`,
		breaks: retiredAlive, seed: 7,
	},
	{
		removed: "the kept Lease",
		pkg:     "engine", function: "pass.keepLease",
		body: `
			p.LeaseRefused = true
			return nil`,
		breaks: nodeComesBack, seed: 49,
	},
	{
		removed: "the Lease before the delete",
		pkg:     "lifecycle", function: "planner.keepLease",
		body:   `return done`,
		breaks: leaseIsKept, seed: 1,
	},
	{
		removed: "the Lease after someone else's delete",
		pkg:     "lifecycle", function: "step.keepLeaseOfDeleted",
		body:   `return`,
		breaks: nodeComesBack, seed: 415,
	},
	{
		removed: "the Lease's way back to its Node",
		pkg:     "lifecycle", function: "facts.leaseBelongsToANode",
		body:   `return false`,
		breaks: leaseStays, seed: 14,
	},
	{
		removed: "the second renewal",
		pkg:     "nodes", function: "KeptLease.IsRenewed",
		body:   `return k.renewals >= 1 && now.Before(k.SilentAt())`,
		breaks: strangerInherits, seed: firstRareSeed + 45,
	},
	{
		removed: "the wait for a kubelet that has just started",
		pkg:     "lifecycle", function: "facts.kubeletHasRestarted",
		body:   `return false`,
		breaks: strangerInherits, seed: firstRareSeed + 10,
	},
	{
		removed: "the machineID of an installation",
		pkg:     "nodes", function: "Node.IsSameInstallation",
		body:   `return n.SystemUUID == earlier.SystemUUID`,
		breaks: strangerInherits, seed: firstRareSeed + 10,
	},
	{
		removed: "the systemUUID of an installation",
		pkg:     "nodes", function: "Node.IsSameInstallation",
		body:   `return n.MachineID == earlier.MachineID`,
		breaks: strangerInherits, seed: 590,
	},
	{
		removed: "giving back",
		pkg:     "nodes", function: "GiveBack",
		body:   `return nil`,
		breaks: getsBack, seed: 19,
	},
	{
		removed: "the respect for a person's cordon",
		pkg:     "lifecycle", function: "deliberate",
		body:   `return false`,
		breaks: meantDelete, seed: 53,
	},
	{
		removed: "the policy's say in a restore",
		pkg:     "lifecycle", function: "facts.mayRestore",
		body:   `return f.Policy != nil && f.Status.Undo == v1alpha1.UndoByPolicy`,
		breaks: meantDelete, seed: 221,
	},
	{
		removed: "a cloud controller's announcement",
		pkg:     "lifecycle", function: "step.weighAnnouncement",
		body:   `return`,
		breaks: nodeComesBack, seed: firstRareSeed + 21,
	},
	{
		removed: "the refusal of a pod CIDR that is taken",
		pkg:     "nodes", function: "PodCIDRs.Overlap",
		body:   `return netip.Prefix{}, false`,
		breaks: sharedCIDR, seed: firstRareSeed + 92,
	},
}
