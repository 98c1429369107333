package trust

import (
	"context"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// samplesPerClass is how many Nodes stand for their class, so that one odd Node does not speak for the rest.
const samplesPerClass = 3

// lookupClass groups the Nodes that are looked up by the same calls.
type lookupClass struct {
	scope string
	by    infra.Keys
}

// Rehearse implements existence.Checker. It returns an obstacle for each class of Nodes of which no sample could go.
func (c *Checker) Rehearse(ctx context.Context, pool existence.Pool) []existence.Obstacle {
	recall := c.Memory.Recall(pool.Cluster)
	bySource := make([][]existence.Obstacle, len(c.Sources))
	c.InParallel(func(source *sourceset.Source) {
		for _, samples := range c.samplesFor(source, pool, recall) {
			request := existence.Request{Subjects: samples, Recall: recall, At: c.Now()}
			reasons := source.Rehearse(ctx, pool, request)
			if !slices.Contains(reasons, "") {
				obstacle := existence.Obstacle{Source: source.Name, Node: samples[0].Node.Name, Why: reasons[0]}
				bySource[source.Index] = append(bySource[source.Index], obstacle)
			}
		}
	})
	return slices.Concat(bySource...)
}

// samplesFor returns a few of the policy's Ready Nodes of each class, from those that the source found in the survey.
func (c *Checker) samplesFor(source *sourceset.Source, pool existence.Pool, recall *existence.Recall) [][]existence.Subject {
	var samples [][]existence.Subject
	placeOf := map[lookupClass]int{}
	for _, node := range pool.Cluster {
		if !node.IsReady() || !pool.Own(node) || !c.FoundBy(source, node.UID) {
			continue
		}
		claim, _ := source.Claim(node)
		class := lookupClass{scope: claim.Scope, by: claim.By}
		if _, seen := placeOf[class]; !seen {
			placeOf[class] = len(samples)
			samples = append(samples, nil)
		}
		place := placeOf[class]
		if len(samples[place]) < samplesPerClass {
			samples[place] = append(samples[place], existence.Subject{Node: node, By: claim.By, Known: c.Known(recall, node)})
		}
	}
	return samples
}
