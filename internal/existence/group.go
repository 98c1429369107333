package existence

import (
	"context"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Checker asks a policy's sources of one kind, and makes them prove that they can see.
// One goroutine at a time calls the methods that take a Pool, and those that say when they are due.
type Checker interface {
	// Claims says whether any of the sources owns the Node. NotMine is the answer if none does.
	Claims(node *nodes.Node) bool
	NotMine() Answer
	// ByHeartbeat says whether the sources judge by heartbeats alone.
	ByHeartbeat() bool
	// Round answers many questions at once.
	Round(ctx context.Context, pool Pool, questions []Question) []Answer
	// SurveyStep makes or follows up the survey, which is due at NextSurveyStep.
	SurveyStep(ctx context.Context, pool Pool)
	NextSurveyStep(interval time.Duration) time.Time
	RequestSurvey()
	// IdentifyStep finds out which machines the Ready Nodes are. It is due at NextIdentifyStep, unless that is zero.
	IdentifyStep(ctx context.Context, pool Pool)
	NextIdentifyStep() time.Time
	// RequestIdentify follows a change to the Nodes that may leave one to identify.
	RequestIdentify()
	Trust() Trust
	// Rehearse finds out, after a survey, what would keep the Ready Nodes if their machines were destroyed.
	Rehearse(ctx context.Context, pool Pool) []Obstacle
	// NoteReplaced records that another machine has taken the Node over.
	NoteReplaced(node *nodes.Node)
}

// Group is a policy's sources of one kind.
type Group struct {
	Checker
	Kind string
	// Version changes with the sources' settings and credentials.
	Version string
	// Problems say what is wrong with those.
	Problems []string
	// SeesPower is true if the sources can tell that a machine is off.
	SeesPower bool
	// Closers end the sources' sessions.
	Closers []func()
}

// Close is for a group that is no longer asked. It takes a few seconds at most for each source.
func (g *Group) Close() {
	for _, closer := range g.Closers {
		closer()
	}
}

// Groups are all of a policy's sources.
type Groups []*Group

// Cover says whether any of the sources owns the Node.
func (gs Groups) Cover(node *nodes.Node) bool {
	return slices.ContainsFunc(gs, func(g *Group) bool { return g.Claims(node) })
}

// CanFind says whether any of the sources could find the Node's machine once the Node is deleted.
func (gs Groups) CanFind(node *nodes.Node) bool {
	return slices.ContainsFunc(gs, func(g *Group) bool { return !g.ByHeartbeat() && g.Claims(node) })
}

// WithVersion returns the group that has that version, or nil.
func (gs Groups) WithVersion(version string) *Group {
	if i := slices.IndexFunc(gs, func(g *Group) bool { return g.Version == version }); i >= 0 {
		return gs[i]
	}
	return nil
}

// Pool is the cluster, as one policy sees it.
type Pool struct {
	Cluster []*nodes.Node
	// Own says whether the policy governs the Node.
	Own func(*nodes.Node) bool
	// Shares, if set, says whether another policy governs the Node, and has the source with that digest.
	Shares func(node *nodes.Node, source string) bool
	// GraceWindow and Interval are the policy's.
	GraceWindow, Interval time.Duration
	Rules                 Rules
	// reread, if set, copies the cluster again.
	reread func() Pool
}

// Current returns the Pool with the cluster as it is now. Work that takes up a request
// for a survey or an identification needs it: the cause of that request may be newer than the Pool.
func (p Pool) Current() Pool {
	if p.reread == nil {
		return p
	}
	return p.reread()
}
