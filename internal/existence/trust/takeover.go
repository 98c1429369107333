package trust

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ruleOutTakeovers keeps a Gone by id from counting if another machine took the Node over while nobody watched, or may have.
// The id then names the machine before. Ruling that out takes a list from after the first Gone, once in each outage.
func (r *round) ruleOutTakeovers(ctx context.Context) {
	request := existence.Request{Cluster: r.pool.Cluster, Recall: r.recall, At: r.Now()}
	var missed []suspect
	needsList := false
	for _, suspect := range r.suspects {
		if !suspect.NeedsProof() || suspect.Early || !suspect.isGoneByID() {
			continue
		}
		listedSince := suspect.SurveySince
		if suspect.Deleted {
			// This is the last check before the Node's claims go. It takes a new list, as any earlier one may have lied.
			delete(r.notTakenOver, suspect.Node.UID)
			listedSince = r.at
		}
		// Once a list is made, every Node that a read has missed is looked for in it.
		needsList = needsList || !r.checkedForTakeover(suspect.Node)
		missed = append(missed, suspect)
		request.Subjects = append(request.Subjects, existence.Subject{
			Node:        suspect.Node,
			By:          infra.ByID,
			Known:       r.Known(r.recall, suspect.Node),
			ListedSince: listedSince,
		})
	}
	if !needsList {
		return
	}

	bySource := make([][]existence.Takeover, len(r.Sources))
	r.InParallel(func(source *sourceset.Source) { bySource[source.Index] = source.Takeovers(ctx, request) })
	for i, suspect := range missed {
		takeovers := make([]existence.Takeover, len(bySource))
		for source := range bySource {
			takeovers[source] = bySource[source][i]
		}
		r.weighTakeovers(suspect, takeovers)
	}
}

func (s suspect) isGoneByID() bool {
	if slices.ContainsFunc(s.reports, func(r report) bool { return r.Exists() }) {
		return false
	}
	return slices.ContainsFunc(s.reports, func(r report) bool { return r.Outcome.IsGone() && r.claim.By == infra.ByID })
}

// weighTakeovers corrects a suspect's reports by what each source's list showed.
func (r *round) weighTakeovers(suspect suspect, takeovers []existence.Takeover) {
	node := suspect.Node
	if slices.ContainsFunc(takeovers, func(t existence.Takeover) bool { return t.Found }) {
		r.NoteReplaced(node)
	}
	ruledOut := true
	for i, takeover := range takeovers {
		report := &suspect.reports[i]
		if listContradicts(report.Outcome, takeover) {
			report.Finding = existence.Undecided(cmp.Or(report.Detail, "a read misses the machine") + ", but the list still shows the machine")
			delete(r.notTakenOver, node.UID)
			ruledOut = false
		}
		if takeover.Err != nil && report.Outcome.IsGone() && !r.checkedForTakeover(node) {
			const format = "%s, but another machine may have taken the Node over, and the list that would show it failed: %v"
			report.Finding = existence.Undecided(fmt.Sprintf(format, report.Detail, takeover.Err))
		}
		if takeover.Err != nil || takeover.Partial {
			ruledOut = false
		}
	}
	if ruledOut {
		r.notTakenOver[node.UID] = node.Since
	}
}

// listContradicts says whether the list shows a machine that the read by id did not.
func listContradicts(read existence.Outcome, list existence.Takeover) bool {
	if list.Listed {
		return read != existence.PoweredOff
	}
	return list.Reassigned && read == existence.Absent
}

func (c *Checker) checkedForTakeover(node *nodes.Node) bool {
	since, checked := c.notTakenOver[node.UID]
	return checked && since.Equal(node.Since)
}

// forgetEndedOutages drops the checks of the Nodes that are Ready again, or deleted.
func (c *Checker) forgetEndedOutages(cluster []*nodes.Node) {
	kept := map[types.UID]time.Time{}
	for _, node := range cluster {
		since, checked := c.notTakenOver[node.UID]
		if checked && !node.IsReady() {
			kept[node.UID] = since
		}
	}
	c.notTakenOver = kept
}
