package trust

import (
	"context"
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ruleOutTakeovers keeps a Gone by id from counting if another machine took the Node over while nobody
// watched, as the id then names the machine before, or if that cannot be ruled out. It costs one list for each outage.
func (c *Checker) ruleOutTakeovers(ctx context.Context, pool existence.Pool, questions []existence.Question, results [][]result) {
	var unchecked []int
	var suspects []*nodes.Node
	for q, question := range questions {
		goneByID := slices.ContainsFunc(results, func(r []result) bool { return r[q].Verdict == v1alpha1.VerdictGone && r[q].claim.By == existence.ByID })
		found := slices.ContainsFunc(results, func(r []result) bool { return r[q].Exists() })
		if since, checked := c.notTakenOver[question.Node.UID]; goneByID && !found && !question.Deleted && (!checked || !since.Equal(question.Node.Since)) {
			unchecked, suspects = append(unchecked, q), append(suspects, question.Node)
		}
	}
	if len(suspects) == 0 {
		return
	}
	takeovers := make([][]existence.Takeover, len(c.Sources))
	c.eachSource(func(s int) { takeovers[s] = c.Sources[s].takeovers(ctx, pool.Cluster, suspects) })
	for i, node := range suspects {
		if slices.ContainsFunc(takeovers, func(r []existence.Takeover) bool { return r[i].Found }) {
			c.NoteReplaced(node)
		}
		ruledOut := true
		for s := range c.Sources {
			r, err := &results[s][unchecked[i]], takeovers[s][i].Err
			if r.Finding = c.unlessRefuted(node, r.claim, r.Finding); err != nil && r.Verdict == v1alpha1.VerdictGone {
				r.Finding = existence.Unknown(fmt.Sprintf("%s, but another machine may have taken the Node over, and the list that would show it failed: %v", r.Message, err))
			}
			ruledOut = ruledOut && err == nil && !takeovers[s][i].Partial
		}
		if ruledOut {
			c.notTakenOver[node.UID] = node.Since
		}
	}
}
