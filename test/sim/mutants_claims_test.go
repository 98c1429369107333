//go:build teeth

package sim

const noObjection = `return ""`

// claimMutants cut out the conditions under which local claims are deleted.
var claimMutants = []mutant{
	{
		removed: "claims: the evidence",
		pkg:     "lifecycle", function: "facts.objectionToEvidence",
		body:   noObjection,
		breaks: claimsOnEvidence, seed: firstClaimsSeed + 340,
	},
	{
		removed: "claims: the Node's own mass failure",
		pkg:     "lifecycle", function: "facts.objectionToMassFailure",
		body: `
			if !f.ClusterState.hasMassFailure {
				return ""
			}
			return original()`,
		breaks: claimsOfMassFailure, seed: firstClaimsSeed + 52,
	},
	{
		removed: "claims: the cluster's mass failure",
		pkg:     "lifecycle", function: "facts.objectionToMassFailure",
		body: `
			if f.Status.MassFailure == nil {
				return ""
			}
			return original()`,
		breaks: claimsInMassFailure, seed: firstClaimsSeed + 106,
	},
	{
		// A Node that is back also fits the volume, and renews the Lease.
		removed: "claims: the Node or a namesake back",
		pkg:     "lifecycle", function: "facts.objectionToReturn",
		body: noObjection,
		also: []cut{
			{"leftovers", "Volume.FirstFit", `return nil`},
			{"lifecycle", "facts.objectionToLease", noObjection},
		},
		breaks: claimsOfReturned, seed: firstClaimsSeed + 9,
	},
	{
		removed: "claims: the Lease",
		pkg:     "lifecycle", function: "facts.objectionToLease",
		body:   noObjection,
		breaks: claimsOfRenewed, seed: firstClaimsSeed + 20,
	},
	{
		removed: "claims: the grace window",
		pkg:     "lifecycle", function: "facts.claimsDueAt",
		body:   `return timeOf(f.Status.DeletedAt)`,
		breaks: claimsWait, seed: firstClaimsSeed + 6,
	},
	{
		removed: "claims: the last check",
		pkg:     "lifecycle", function: "step.checkAndDelete",
		body: `
			if s.isRecordedAsStarted(pod) {
				return s.finishClaims(pod, claims)
			}
			s.markClaims(pod, v1alpha1.DeletionStarted, "")
			return waiting`,
		breaks: claimsChecked, seed: firstClaimsSeed + 6,
	},
	{
		// A check that sees the machine also fails to show it destroyed.
		removed: "claims: a sighting in the last check",
		pkg:     "lifecycle", function: "facts.sightingInLastCheck",
		body:   noObjection,
		also:   []cut{{"lifecycle", "facts.objectionToLastCheck", noObjection}},
		breaks: claimOfLiveMachine, seed: firstClaimsSeed + 384,
	},
	{
		removed: "claims: a last check that fails",
		pkg:     "lifecycle", function: "facts.objectionToLastCheck",
		body:   noObjection,
		breaks: claimsChecked, seed: firstClaimsSeed + 43,
	},
	{
		removed: "claims: the doubts of the last check",
		pkg:     "lifecycle", function: "facts.objectionToLastCheck",
		body: `
			if existence.Decisive(f.lastCheck()).Outcome.IsDestroyed() {
				return ""
			}
			return original()`,
		breaks: claimsUndoubted, seed: firstClaimsSeed + 200,
	},
	{
		removed: "claims: the listed class",
		pkg:     "leftovers", function: "isOfListedClasses",
		body:   noObjection,
		breaks: claimsListed, seed: firstClaimsSeed + 2,
	},
	{
		// The pod of another controller also has no StatefulSet that could be read.
		removed: "claims: a StatefulSet's pod",
		pkg:     "leftovers", function: "isOfAStatefulSet",
		body: `
			if c.Recorded[0].Pod != nil {
				return ""
			}
			return original(c)`,
		also: []cut{{"leftovers", "Candidate.ObjectionNow", `
			if c.Recorded[0].Pod.Manager == "" {
				return ""
			}
			return original()`}},
		breaks: claimsMadeAgain, seed: firstClaimsSeed + 2,
	},
	{
		removed: "claims: a StatefulSet's template",
		pkg:     "leftovers", function: "setMakesClaimsAgain",
		body: `
			c.Recorded = nil
			return original(c)`,
		breaks: claimsMadeAgain, seed: firstClaimsSeed + 101,
	},
	{
		removed: "claims: a replica that the set still has",
		pkg:     "leftovers", function: "setMakesClaimsAgain",
		body: `
			if c.Set != nil && !slices.Contains(c.podNames(), c.Name) {
				return ""
			}
			return original(c)`,
		breaks: claimsMadeAgain, seed: firstClaimsSeed + 20,
	},
	{
		// Both the record and the fresh read go by this function.
		removed: "claims: a volume that fits only this Node",
		pkg:     "leftovers", function: "Volume.IsPinnedTo",
		body:   `return true`,
		breaks: claimsPinned, seed: firstClaimsSeed + 74,
	},
	{
		// The review, the conditions and the delete's precondition all compare the UID, so the record takes on the new one.
		removed: "claims: the recorded UIDs",
		pkg:     "leftovers", function: "Survey.reviewClaim",
		body: `
			if volume := s.volumeOf(claim); volume != nil {
				claim.UID = volume.ClaimUID
			}
			return original(claim)`,
		breaks: claimsRecorded, seed: firstClaimsSeed + 114,
	},
	{
		removed: "claims: all of a pod's",
		pkg:     "leftovers", function: "areAllOfThePodsLocalClaims",
		body:   noObjection,
		breaks: claimsTogether, seed: firstClaimsSeed + 114,
	},
	{
		removed: "claims: another Ready replica",
		pkg:     "leftovers", function: "anotherReplicaIsReady",
		body:   noObjection,
		breaks: lastCopyStays, seed: firstClaimsSeed + 33,
	},
	{
		removed: "claims: one replica at a time",
		pkg:     "leftovers", function: "isThisReplicasTurn",
		body:   noObjection,
		breaks: oneReplicaAtATime, seed: firstClaimsSeed + 7,
	},
	{
		removed: "claims: Retain first",
		pkg:     "leftovers", function: "Replica.IsRetained",
		body:   `return true`,
		breaks: retainedFirst, seed: firstClaimsSeed + 6,
	},
	{
		removed: "claims: Retain at all",
		pkg:     "lifecycle", function: "facts.areRetained",
		body:   `return true`,
		also:   []cut{{"engine", "pass.retainVolumes", `return nil`}},
		breaks: volumesStay, seed: firstClaimsSeed + 6,
	},
	{
		removed: "claims: finishing after a kill",
		pkg:     "lifecycle", function: "facts.isPastReturn",
		body:   `return f.Replicas[pod].ClaimsDeleted`,
		breaks: claimsTogether, seed: firstClaimsSeed + 162,
	},
	{
		removed: "claims: the distrust of a cache that holds the deleted Node",
		pkg:     "leftovers", function: "Survey.withoutNode",
		body:   `return s`,
		breaks: claimsGo, seed: firstClaimsSeed + 66,
	},
}
