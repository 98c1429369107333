// Package existence answers one question: does this Node's machine exist?
//
// A Source gives verdicts, and a Provider only maps an API's replies to machines. Package match
// turns a Provider into a Source, and package trust makes the Sources prove that they can see.
package existence

import (
	"context"
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Source is asked about many Nodes at once. One goroutine at a time calls
// Look; Claim may be called from any.
type Source interface {
	// Claim says whether the Node is this source's, and how it is looked up. It makes no call.
	Claim(node *nodes.Node) (Claim, bool)
	// Look returns one Finding for each subject, in order. Whatever goes wrong is an Unknown.
	Look(ctx context.Context, query Query) []Finding
	// Behavior describes how the source's findings are to be read.
	Behavior() Behavior
}

// TakeoverFinder is a Source that can tell whether a Node has moved to another machine than its id names.
type TakeoverFinder interface {
	// Takeovers returns one result for each subject, in order.
	Takeovers(ctx context.Context, query Query) []Takeover
}

// Takeover is what a list of the machines showed about one Node.
type Takeover struct {
	Found bool
	// Listed is true if the list still shows the very machine that a read has missed.
	// Superseded is true in its place if that machine runs on under a newer Node.
	Listed, Superseded bool
	// Partial is true if the list had a gap outside the Node's own scope, so that it is worth making again.
	Partial bool
	// Err is why the list says nothing of the Node.
	Err error
}

// OnPanic is for a defer. It hands report a panic in a source or its SDK, which would otherwise end the program.
func OnPanic(report func(error)) {
	if cause := recover(); cause != nil {
		report(fmt.Errorf("the source panicked, which is a fault in node-cleanup or its SDK: %v", cause))
	}
}

// Behavior describes how a source's findings are to be read.
type Behavior struct {
	// AbsentFor is how long a machine must be seen missing before the source's Gone counts.
	AbsentFor time.Duration
	// SightingLag is how long a destroyed machine may still be reported as running.
	SightingLag time.Duration
	// ByHeartbeat marks a source that judges by the kubelet's heartbeats alone. It
	// cannot be blind, any live Node is its witness, and it knows nothing of deleted Nodes.
	ByHeartbeat bool
	// NamesMachines marks a source that can look a machine up by an id of the machine's own.
	NamesMachines bool
	// SeesPower marks a source that can tell that a machine is off.
	SeesPower bool
}

// Claim is how a source would look a Node up.
type Claim struct {
	// Key is what the source looks for. A refuted verdict is remembered under it.
	Key string
	// By holds the keys that are tried, and Proof those by which a witness must be found.
	By, Proof infra.Keys
	// Scope is where the source looks. A witness must be from the same one, unless it is empty.
	Scope string
	// ScopeInID is true if the providerID pins the scope down, so that another policy's Node can be a witness.
	ScopeInID bool
	// Problem, if set, is why the Node cannot be looked up. The verdict is Unknown, with no call.
	Problem string
}

// Query is one round of questions.
type Query struct {
	Subjects []Subject
	// Cluster holds every Node of the cluster.
	Cluster []*nodes.Node
	// Direct asks for the surest read that the API has, whatever it costs. A delete follows.
	Direct bool
	// Identify asks which machine each subject is. They are all Ready.
	Identify bool
	Recall   *Recall
	// At is when it was asked.
	At time.Time
	// ForgetBefore lets the source drop what it has kept of the provider's answers from before then.
	ForgetBefore time.Time
	// Survey is true if the subjects are all of a policy's Ready Nodes. Shares then says whether
	// a Node belongs to another policy with the same source, whose survey can use the same calls.
	Survey bool
	Shares func(*nodes.Node) bool
}

// Subject is a Node to look up, and the keys to use.
type Subject struct {
	Node *nodes.Node
	By   infra.Keys
	// Known is what the source, or another of its kind, found while the Node was Ready. It is nil if there is nothing.
	Known *Identity
	// ListedSince, if set, lets an answer rest on what the provider has shown since then.
	ListedSince time.Time
}

// Finding is what a source saw of one Node's machine.
type Finding struct {
	Verdict  v1alpha1.Verdict
	Evidence v1alpha1.Evidence
	Reason   v1alpha1.Reason
	// Message is a short clause, in lower case, that does not change from call to call.
	Message string

	// Sighted is true if the source saw the machine in a way that proves that it can see.
	Sighted bool
	// Lingers is true if the finding may only mean that the source has yet to forget the machine.
	Lingers bool
	// PoweredOff is true if a Stopped machine is fully off.
	PoweredOff bool
	// MachineID is the providerID of the machine that was found.
	MachineID string
	// OtherNode is a newer Node that the machine now backs.
	OtherNode string
	// GoneAt is when an AwaitingTimeout turns into Gone, if nothing changes.
	GoneAt time.Time
	// Replacement is true if the machine that was found cannot be the one that last ran the Node.
	Replacement bool
	// PassedOver is the finding for a machine that has the Node's id, name or address, and that a Gone has ruled out by the memory.
	PassedOver *Finding
	// OfKnown is true if the finding is about the subject's Known machine, and OnlyByID if none of the Node's keys finds that.
	OfKnown, OnlyByID bool

	// Query.Identify sets either the Identity, as far as the source can fill it in, or why there is none.
	Identity   *Identity
	NoIdentity string
	// ByOwnName is true if the machine has the Node's name, the one key that a kubelet cannot change.
	ByOwnName bool
}

// Exists says whether the source found the machine.
func (f Finding) Exists() bool {
	return f.Sighted || f.Verdict == v1alpha1.VerdictRunning || f.Verdict == v1alpha1.VerdictStopped
}

// Running is the Finding for a machine that was seen running.
func Running(message string) Finding {
	return Finding{Verdict: v1alpha1.VerdictRunning, Reason: v1alpha1.ReasonMachineRunning, Message: message, Sighted: true}
}

// Unknown is the Finding when the source could not tell.
func Unknown(message string) Finding {
	return Finding{Verdict: v1alpha1.VerdictUnknown, Reason: v1alpha1.ReasonSourceUnknown, Message: message}
}

// Gone is the Finding for a machine that no longer exists, on that evidence.
func Gone(evidence v1alpha1.Evidence, message string) Finding {
	reason := v1alpha1.ReasonMachinePresumedGone
	switch evidence {
	case v1alpha1.EvidenceTerminated:
		reason = v1alpha1.ReasonMachineTerminated
	case v1alpha1.EvidenceAbsent:
		reason = v1alpha1.ReasonMachineAbsent
	}
	return Finding{Verdict: v1alpha1.VerdictGone, Evidence: evidence, Reason: reason, Message: message}
}

// AwaitingTimeout is the Finding for a machine that has been silent or missing, but not yet for long enough.
func AwaitingTimeout(what string, since, until time.Time) Finding {
	waiting := Unknown(fmt.Sprintf("%s since %s, and presumed gone from %s", what, text.Time(since), text.Time(until)))
	waiting.Reason, waiting.GoneAt = v1alpha1.ReasonAwaitingTimeout, until
	return waiting
}
