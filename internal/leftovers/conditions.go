package leftovers

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Deleting a claim is the one thing that the operator does which can destroy data.
// This file holds the conditions on the claims and their StatefulSet. Package lifecycle holds those on the machine.

// Candidate is one pod's recorded claims, which go together or not at all.
type Candidate struct {
	Recorded []v1alpha1.Leftover
	// Classes are the storage classes that the policy lists.
	Classes []string
	// Node is the deleted Node.
	Node *nodes.Node
	*Replica
}

// condition returns why the claims must stay, or is empty.
type condition func(Candidate) string

// Objection returns the first condition that the record alone shows to fail, or is empty. It needs no Replica.
func (c Candidate) Objection() string {
	return c.first(isOfAStatefulSet, isOfListedClasses, wasOnOneHost)
}

// ObjectionNow returns the first condition that fails on the Replica, or is empty.
func (c Candidate) ObjectionNow() string {
	return c.first(
		wasRead,
		setMakesClaimsAgain,
		areTheRecordedObjects,
		fitOnlyTheDeletedNode,
		areAllOfThePodsLocalClaims,
		anotherReplicaIsReady,
		isThisReplicasTurn,
	)
}

func (c Candidate) first(conditions ...condition) string {
	for _, check := range conditions {
		if objection := check(c); objection != "" {
			return objection
		}
	}
	return ""
}

func isOfAStatefulSet(c Candidate) string {
	pod := c.Recorded[0].Pod
	if pod == nil || pod.Manager != v1alpha1.ManagerStatefulSet {
		return "no pod of a StatefulSet is known to use it, and nothing else is sure to make it again"
	}
	return ""
}

func isOfListedClasses(c Candidate) string {
	for _, claim := range c.Recorded {
		if !slices.Contains(c.Classes, claim.Volume.StorageClass) {
			return fmt.Sprintf("the storage class %q of %s is not among the policy's", claim.Volume.StorageClass, claim.Name)
		}
	}
	return ""
}

func wasOnOneHost(c Candidate) string {
	for _, claim := range c.Recorded {
		if !claim.Volume.SingleHost {
			return fmt.Sprintf("the volume of %s is not tied to this one host", claim.Name)
		}
	}
	return ""
}

func wasRead(c Candidate) string {
	if c.Failure != nil {
		return "a read failed: " + c.Failure.Error()
	}
	return ""
}

func setMakesClaimsAgain(c Candidate) string {
	if c.Set == nil || c.Set.DeletionTimestamp != nil {
		return "its StatefulSet is deleted"
	}
	if !slices.Contains(c.podNames(), c.Name) {
		return "its StatefulSet no longer has the replica " + c.Name
	}
	for _, claim := range c.Recorded {
		if !slices.Contains(c.templateClaims(c.Name), claim.Name) {
			return fmt.Sprintf("%s is not from a volumeClaimTemplate, so the StatefulSet would not make it again", claim.Name)
		}
	}
	return ""
}

func areTheRecordedObjects(c Candidate) string {
	for _, recorded := range c.Recorded {
		if c.IsDeleted(recorded) {
			return fmt.Sprintf("someone else has deleted %s, or made it anew", recorded.Name)
		}
		volume := c.volumeOfClaim(recorded.Name)
		if volume == nil || volume.UID != recorded.Volume.UID || volume.ClaimUID != recorded.UID {
			return fmt.Sprintf("%s and the volume that was recorded no longer name each other", recorded.Name)
		}
		if volume.StorageClass != recorded.Volume.StorageClass {
			return fmt.Sprintf("the volume of %s has another storage class now", recorded.Name)
		}
	}
	return ""
}

func fitOnlyTheDeletedNode(c Candidate) string {
	for _, claim := range c.Recorded {
		volume := c.volumeOfClaim(claim.Name)
		if !volume.IsPinnedTo(c.Node) {
			return fmt.Sprintf("the volume of %s is not tied to this one host", claim.Name)
		}
		if other := volume.FirstFit(c.Nodes); other != nil {
			return fmt.Sprintf("the volume of %s fits the Node %s", claim.Name, other.Name)
		}
	}
	return ""
}

func areAllOfThePodsLocalClaims(c Candidate) string {
	for _, name := range c.claimsOfPod(c.Name) {
		volume := c.volumeOfClaim(name)
		if volume == nil || slices.Contains(ClaimNames(c.Recorded), name) {
			continue
		}
		if volume.FirstFit(c.Nodes) == nil {
			return fmt.Sprintf("the pod also needs %s, which no Node can reach and which is not in this record", name)
		}
	}
	return ""
}

func anotherReplicaIsReady(c Candidate) string {
	isAnotherReady := func(pod string) bool { return pod != c.Name && c.isReady(pod) }
	if !slices.ContainsFunc(c.podNames(), isAnotherReady) {
		return "no other replica is Ready, so this may be the last copy of the data"
	}
	return ""
}

// isThisReplicasTurn lets one replica at a time start empty. The lowest goes first, as a StatefulSet may start no other before that is Ready.
func isThisReplicasTurn(c Candidate) string {
	pods := c.podNames()
	own := slices.Index(pods, c.Name)
	for i, pod := range pods {
		if i == own || c.isReady(pod) {
			continue
		}
		if i < own || !c.isStranded(pod) {
			return fmt.Sprintf("replicas go one at a time, and %s is not Ready", pod)
		}
	}
	return ""
}
