package ready

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// look is what all of the sources said of one Ready Node.
type look struct {
	node    *nodes.Node
	replies []reply
}

// reply is one source's part of a look. Its outcome is NotMine if the source cannot look the Node up.
type reply struct {
	sourceset.Identified
	source *sourceset.Source
	claim  existence.Claim
}

// gaveNoOpinion says whether the source was asked, and says why it has nothing to say.
func (r *reply) gaveNoOpinion() bool { return r.Outcome == existence.NotMine && r.Detail != "" }

// lookUp asks the sources about Ready Nodes, and has the memory follow. surveySince is zero unless the batch is a survey.
func (t *Tracker) lookUp(ctx context.Context, pool existence.Pool, batch []*nodes.Node, surveySince time.Time) []look {
	looks := make([]look, len(batch))
	for i, node := range batch {
		looks[i] = look{node: node, replies: make([]reply, len(t.sources.Sources))}
	}
	recall := t.sources.Memory.Recall(pool.Cluster)
	t.sources.InParallel(func(source *sourceset.Source) { t.askSource(ctx, pool, recall, source, looks, surveySince) })
	if ctx.Err() == nil {
		t.openInquiries(pool, recall, looks)
	}
	return looks
}

// askSource fills in one source's reply in each look.
func (t *Tracker) askSource(
	ctx context.Context, pool existence.Pool, recall *existence.Recall, source *sourceset.Source, looks []look, surveySince time.Time,
) {
	request := existence.IdentifyRequest{
		Request: existence.Request{Recall: recall, At: t.sources.Now()},
		Survey:  !surveySince.IsZero(),
		Shares:  func(node *nodes.Node) bool { return pool.Shares != nil && pool.Shares(node, source.Digest) },
	}
	var asked []*reply
	for _, look := range looks {
		node := look.node
		claim, mine := source.Claim(node)
		own := &look.replies[source.Index]
		*own = reply{source: source, claim: claim}
		own.Objection = claim.Problem
		if !mine || claim.Problem != "" {
			continue
		}
		subject := existence.Subject{Node: node, By: claim.By, Known: t.sources.Known(recall, node)}
		if request.Survey {
			// A list from before the Node was Ready may rightly lack its machine.
			subject.ListedSince = latest(surveySince, node.Created, node.Since)
		}
		request.Subjects = append(request.Subjects, subject)
		asked = append(asked, own)
	}
	for i, identified := range source.Identify(ctx, pool, request) {
		asked[i].Identified = identified
		t.sources.LiftRefutation(request.Subjects[i].Node, asked[i].claim, identified.Finding)
	}
}

// sighting is whether the sources, taken together, can see a Ready Node's machine. At most one of its parts is set.
type sighting struct {
	// foundBy has one bit for each source that found the machine.
	foundBy uint8
	// onlyByMemory goes with foundBy. It is true if none of the Node's own keys finds the machine.
	onlyByMemory bool
	// failed is the reply of a source that could not tell.
	failed *reply
	// gone is the reply of a source that called the machine gone.
	gone *reply
	// noOpinion is true if the sources were asked, and none had an opinion. That raises no doubt about them.
	noOpinion bool
}

func (l look) sighting() sighting {
	found := sighting{onlyByMemory: true}
	var failed, gone *reply
	noOpinion := false
	for i := range l.replies {
		r := &l.replies[i]
		switch {
		case r.Exists():
			found.foundBy |= 1 << r.source.Index
			found.onlyByMemory = found.onlyByMemory && r.Machine.OnlyByMemory
		case r.Outcome.IsUndecided():
			failed = r
		case r.Outcome.IsGone() && (gone == nil || r.showsReplacement()):
			gone = r
		case r.gaveNoOpinion():
			noOpinion = true
		}
	}
	if found.foundBy != 0 {
		return found
	}
	if failed != nil {
		return sighting{failed: failed}
	}
	if gone != nil {
		return sighting{gone: gone}
	}
	return sighting{noOpinion: noOpinion}
}

// showsReplacement says whether the source sees a machine that a Ready Node cannot be running on.
func (r *reply) showsReplacement() bool {
	return r.Outcome == existence.Terminated || r.Outcome == existence.PoweredOff
}
