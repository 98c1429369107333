package trust

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ruleOutTakeovers keeps a Gone by id from counting if another machine took the Node over while nobody
// watched, as the id then names the machine before, or if that cannot be ruled out. It takes a list from after the first Gone, once in each outage.
func (c *Checker) ruleOutTakeovers(ctx context.Context, pool existence.Pool, recall *existence.Recall, questions []existence.Question, results [][]result) {
	// Every Node that a read has missed is looked for in a list that is made anyway.
	var missed []int
	query, unchecked := existence.Query{Cluster: pool.Cluster, Recall: recall, At: c.Now()}, false
	for q, question := range questions {
		goneByID := slices.ContainsFunc(results, func(r []result) bool { return r[q].Verdict == v1alpha1.VerdictGone && r[q].claim.By == infra.ByID })
		found := slices.ContainsFunc(results, func(r []result) bool { return r[q].Exists() })
		if goneByID && !found && !question.Deleted && !question.Early {
			subject := existence.Subject{Node: question.Node, By: infra.ByID, Known: c.known(recall, question.Node), ListedSince: question.SurveySince}
			missed, query.Subjects = append(missed, q), append(query.Subjects, subject)
			unchecked = unchecked || !c.checkedForTakeover(question.Node)
		}
	}
	if !unchecked {
		return
	}
	takeovers := make([][]existence.Takeover, len(c.Sources))
	c.eachSource(func(s int) { takeovers[s] = c.Sources[s].takeovers(ctx, query) })
	for i, subject := range query.Subjects {
		node, ruledOut := subject.Node, true
		if slices.ContainsFunc(takeovers, func(r []existence.Takeover) bool { return r[i].Found }) {
			c.NoteReplaced(node)
		}
		for s := range c.Sources {
			r, takeover := &results[s][missed[i]], takeovers[s][i]
			switch {
			case takeover.Listed && r.Reason != v1alpha1.ReasonMachinePoweredOff, takeover.Superseded && r.Reason == v1alpha1.ReasonMachineAbsent:
				r.Finding, ruledOut = existence.Unknown(cmp.Or(r.Message, "a read misses the machine")+", but the list still shows the machine"), false
				delete(c.notTakenOver, node.UID)
			case takeover.Err != nil && r.Verdict == v1alpha1.VerdictGone && !c.checkedForTakeover(node):
				r.Finding = existence.Unknown(fmt.Sprintf("%s, but another machine may have taken the Node over, and the list that would show it failed: %v", r.Message, takeover.Err))
			}
			ruledOut = ruledOut && takeover.Err == nil && !takeover.Partial
		}
		if ruledOut {
			c.notTakenOver[node.UID] = node.Since
		}
	}
}

func (c *Checker) checkedForTakeover(node *nodes.Node) bool {
	since, checked := c.notTakenOver[node.UID]
	return checked && since.Equal(node.Since)
}
