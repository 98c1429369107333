package check

import (
	"context"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	maxStrandedPods = 10
	// maxNodesWithLeftovers bounds the lines about what keeps no pod down.
	maxNodesWithLeftovers = 5
)

func (c *checker) checkLeftovers(context.Context) error {
	// A DryRun's record lists what a delete would leave.
	deleted := slices.DeleteFunc(slices.Clone(c.records), func(record v1alpha1.NodeCleanup) bool { return record.Status.DeletedAt == nil })
	note := c.report.about("Left by deleted Nodes")
	noteStrandedPods(note, deleted)
	noteOtherLeftovers(note, deleted)
	return nil
}

// noteStrandedPods names the pods that need a person first.
func noteStrandedPods(note noter, records []v1alpha1.NodeCleanup) {
	var needPerson, inHand []Finding
	for _, record := range records {
		node := record.Spec.NodeName
		for _, leftover := range leftovers.FirstOfEachStrandedPod(record.Status.Leftovers) {
			if record.Status.StrandedSince != nil {
				needPerson = append(needPerson, Finding{Result: Failed, Message: node + ": " + leftovers.Advice(leftover)})
			} else {
				message := node + ": The pod " + leftovers.PodName(leftover) + " is Pending, until deleteLocalClaims has deleted its claims."
				inHand = append(inHand, Finding{Result: Warning, Message: message})
			}
		}
	}
	all := slices.Concat(needPerson, inHand)
	for _, finding := range all[:min(len(all), maxStrandedPods)] {
		note(finding.Result, "%s", finding.Message)
	}
	if more := len(all) - maxStrandedPods; more > 0 {
		note(all[maxStrandedPods].Result, "%d more pods are Pending. For those of one Node, run: kubectl node-cleanup explain NODE", more)
	}
}

// noteOtherLeftovers has one line for each Node that has left something for which no pod waits.
func noteOtherLeftovers(note noter, records []v1alpha1.NodeCleanup) {
	count := 0
	for _, record := range records {
		var names []string
		for _, leftover := range record.Status.Leftovers {
			if !leftover.Stranded {
				names = append(names, leftovers.Describe(leftover))
			}
		}
		if len(names) == 0 {
			continue
		}
		count++
		if count <= maxNodesWithLeftovers {
			node := record.Spec.NodeName
			note(Warning, "%s has left %s. For what to do, run: kubectl node-cleanup explain %s", node, text.List(names, 4), node)
		}
	}
	if more := count - maxNodesWithLeftovers; more > 0 {
		note(Warning, "%d more Nodes have left something. To list all records, run: kubectl get nc", more)
	}
}
