package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// The pause between two looks at a deleted Node's leftovers grows from minReviewPause to maxReviewPause.
	minReviewPause = 10 * time.Second
	maxReviewPause = 160 * time.Second
	// maxAdvised is how many stranded pods a record's message has advice for.
	maxAdvised = 3
)

// listedLeftovers are as many of a Node's leftovers as a record has room for.
type listedLeftovers struct {
	entries []v1alpha1.Leftover
	omitted int32
}

func listLeftovers(node *nodes.Node, lists ...[]v1alpha1.Leftover) listedLeftovers {
	entries, omitted := leftovers.Bound(node.Name, lists...)
	return listedLeftovers{entries, omitted}
}

func (s *step) setLeftovers(listed listedLeftovers) {
	s.Status.Leftovers = listed.entries
	s.Status.LeftoversOmitted = listed.omitted
}

// previewLeftovers shows what a held Node's delete would leave, where the policy would go on to delete claims.
// Whoever lifts the hold, or ends a DryRun, lets those go too.
func (f *facts) previewLeftovers() listedLeftovers {
	if f.Policy.Spec.DeleteLocalClaims == nil || f.failsOver() {
		return listedLeftovers{}
	}
	if f.Workload == nil {
		return listedLeftovers{f.Status.Leftovers, f.Status.LeftoversOmitted}
	}
	return listLeftovers(f.Node, f.Workload.Inventory.Take(f.Node))
}

// followLeftovers keeps saying what a deleted Node has left, until that is put right.
func (s *step) followLeftovers() {
	if len(s.Status.Leftovers) == 0 {
		return
	}
	deletedAt := timeOf(s.Status.DeletedAt)
	if s.Record == nil || s.Record.Status.DeletedAt == nil {
		// The deletion is only now being recorded, and the list is fresh.
		s.wakeBy(s.Now.Add(time.Second))
		return
	}
	if s.Survey == nil {
		s.need(NeedSurvey)
		return
	}
	// The step replaces the list, since the record's own is the cache's.
	s.Status.Leftovers = slices.Clone(s.Status.Leftovers)
	if s.Survey.Survey != nil {
		s.Status.Leftovers = s.Survey.Review(s.Status.Leftovers, leftovers.Deletion{NodeName: s.Record.Spec.NodeName, NodeUID: s.Record.Spec.NodeUID, At: deletedAt})
	}
	s.deleteLocalClaims()
	if s.lacksFact() {
		return
	}
	leftovers.AddFixes(s.Status.Leftovers, s.Record.Spec.NodeName)
	s.reportStranded()
	if len(s.Status.Leftovers) > 0 {
		s.wakeBy(backOff(s.Now, deletedAt, minReviewPause, maxReviewPause))
	}
}

// reportStranded puts the advice for the first stranded pods under the first line of the message.
func (s *step) reportStranded() {
	lines := []string{text.FirstLine(s.Status.Message)}
	advised := map[string]bool{}
	for _, leftover := range s.Status.Leftovers {
		pod := leftovers.PodName(leftover)
		if !s.needsPerson(leftover) || advised[pod] {
			continue
		}
		advised[pod] = true
		if len(advised) <= maxAdvised {
			lines = append(lines, leftovers.Advice(leftover))
		}
	}
	if more := len(advised) - maxAdvised; more > 0 {
		lines = append(lines, fmt.Sprintf("%d more pods are Pending, as status.leftovers shows.", more))
	}
	s.Status.Message = strings.Join(lines, "\n")

	if len(advised) == 0 {
		s.Status.StrandedSince = nil
	} else if s.Status.StrandedSince == nil {
		s.Status.StrandedSince = stamp(s.Now)
	}
}

// needsPerson says whether a pod is Pending for a leftover that the operator is not about to delete.
func (f *facts) needsPerson(leftover v1alpha1.Leftover) bool {
	if !leftover.Stranded {
		return false
	}
	if leftover.Kind != v1alpha1.LeftoverClaim || leftover.KeptBecause != "" {
		return true
	}
	if leftover.Deletion == "" && f.listedClasses() == nil {
		return true
	}
	// Another controller's finalizer, or a write that keeps failing, may hold the deletion up.
	return f.Now.Sub(f.claimsDueAt()) > claimsGoWithin
}

// BecameStranded says whether a change to a record is the one that shows a pod to need a person.
func BecameStranded(before, status *v1alpha1.NodeCleanupStatus) bool {
	return before.StrandedSince == nil && status.StrandedSince != nil
}

// StrandedAdvice returns the part of a deleted Node's message that is about its stranded pods.
func StrandedAdvice(status *v1alpha1.NodeCleanupStatus) string {
	_, advice, _ := strings.Cut(status.Message, "\n")
	return advice
}
