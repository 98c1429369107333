// Package existence answers one question: does this Node's machine exist?
//
// The Existence interface is Source. A Source reports an Observation, a policy's Rules give that its Outcome,
// and Combine weighs the sources against each other. Package match turns a cloud's infra.Provider into a Source,
// and package trust makes the Sources prove that they can see.
package existence

import (
	"context"
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Source is asked about many Nodes at once. Info and Claim may be called from any goroutine,
// and the methods that take a context from one at a time.
type Source interface {
	Info() Info
	// Claim says whether the Node is this source's, and how it is looked up. It makes no call.
	Claim(node *nodes.Node) (Claim, bool)
	// Observe returns one Observation for each subject, in order. Whatever goes wrong is StateUnknown.
	Observe(ctx context.Context, request Request) []Observation
}

// Identifier is a Source that can name a Ready Node's machine.
type Identifier interface {
	// Identify returns one Identification for each subject, in order.
	Identify(ctx context.Context, request IdentifyRequest) []Identification
}

// TakeoverFinder is a Source that can tell whether a Node has moved to another machine than its id names.
type TakeoverFinder interface {
	// Takeovers returns one Takeover for each subject, in order.
	Takeovers(ctx context.Context, request Request) []Takeover
}

// Rehearser is a Source that makes other calls about a dead Node than about a Ready one.
type Rehearser interface {
	// Rehearse makes the calls on which the delete of each subject would depend, although the subjects are Ready.
	// It returns for each why the source could not tell if its machine were destroyed now, or nil.
	Rehearse(ctx context.Context, request Request) []error
}

// Role is what a source's word is worth.
type Role uint8

const (
	// RoleTimeout only hears from live machines. It can presume that a silent one is gone, and no more.
	RoleTimeout Role = iota
	// RoleInventory lists machines under ids of their own, so it can prove that one is gone.
	RoleInventory
	// RolePower reads whether a machine is on or off. It has no opinion on one that it cannot reach.
	RolePower
)

// Info holds the fixed facts about a source.
type Info struct {
	Role Role
	// AbsentFor is how long a machine must be seen missing before that counts.
	AbsentFor time.Duration
	// SightingLag is how long a destroyed machine may still be reported as running.
	SightingLag time.Duration
	// ByHeartbeat marks a source that judges by the kubelet's heartbeats alone. Such a source
	// cannot be blind, takes any live Node as its witness, and knows nothing of deleted Nodes.
	ByHeartbeat bool
	// SeesPower marks a source that can tell that a machine is off.
	SeesPower bool
}

// Claim is how a source would look a Node up.
type Claim struct {
	// Key is what the source looks for. A refuted verdict is remembered under it.
	Key string
	// By holds the keys that are tried.
	By infra.Keys
	// Proof holds the keys by which a witness must be found.
	Proof infra.Keys
	// Scope is where the source looks. A witness must be from the same one, unless it is empty.
	Scope string
	// ScopeInID is true if the providerID pins the scope down, so that another policy's Node can be a witness.
	ScopeInID bool
	// Problem, if set, is why the Node cannot be looked up. The verdict is Unknown, with no call.
	Problem string
}

// Request is one round of questions to one source.
type Request struct {
	Subjects []Subject
	// Cluster holds every Node of the cluster.
	Cluster []*nodes.Node
	Recall  *Recall
	// Direct asks for the surest read that the API has, whatever it costs. A delete follows.
	Direct bool
	// At is when the source was asked.
	At time.Time
	// ForgetBefore lets the source drop what it has kept of the provider's answers from before then.
	ForgetBefore time.Time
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

// IdentifyRequest asks which machine each subject is. The subjects are all Ready.
type IdentifyRequest struct {
	Request
	// Survey is true if the subjects are all of a policy's Ready Nodes.
	Survey bool
	// Shares says whether a Node belongs to another policy with the same source, whose survey can use the same calls.
	Shares func(*nodes.Node) bool
}

// Identification is what a source saw of a Ready Node's machine, and whether that machine may be remembered.
type Identification struct {
	Observation
	Candidate
}

// Candidate is the machine to remember for a Ready Node. Both of its first fields are empty if the source found none.
type Candidate struct {
	// Identity is the machine, as far as the source can fill it in.
	Identity *Identity
	// Objection is why a machine that was found must not be remembered.
	Objection string
	// ByOwnName is true if the machine has the Node's name, the one key that a kubelet cannot change.
	ByOwnName bool
}

// Identify asks any Source about Ready Nodes. One that is no Identifier only says what it sees.
func Identify(ctx context.Context, source Source, request IdentifyRequest) []Identification {
	if identifier, ok := source.(Identifier); ok {
		return identifier.Identify(ctx, request)
	}
	identifications := make([]Identification, len(request.Subjects))
	for i, observation := range source.Observe(ctx, request.Request) {
		identifications[i].Observation = observation
	}
	return identifications
}

// Takeover is what a list of the machines showed about one Node.
type Takeover struct {
	// Found is true if another machine has taken the Node over.
	Found bool
	// Listed is true if the list still shows the very machine that a read has missed.
	Listed bool
	// Reassigned is true, in place of Listed, if that machine runs on under a newer Node.
	Reassigned bool
	// Partial is true if the list had a gap outside the Node's own scope, so that it is worth making again.
	Partial bool
	// Err is why the list says nothing of the Node.
	Err error
}

// FindTakeovers asks any Source for takeovers. One that is no TakeoverFinder sees none.
func FindTakeovers(ctx context.Context, source Source, request Request) []Takeover {
	if finder, ok := source.(TakeoverFinder); ok {
		return finder.Takeovers(ctx, request)
	}
	return make([]Takeover, len(request.Subjects))
}

// Rehearse asks any Source for a rehearsal. One that is no Rehearser has made all of its calls in the survey.
func Rehearse(ctx context.Context, source Source, request Request) []error {
	if rehearser, ok := source.(Rehearser); ok {
		return rehearser.Rehearse(ctx, request)
	}
	return make([]error, len(request.Subjects))
}

// OnPanic is for a defer. It hands report a panic in a source or its SDK, which would otherwise end the program.
func OnPanic(report func(error)) {
	if cause := recover(); cause != nil {
		report(fmt.Errorf("the source panicked, which is a fault in node-cleanup or its SDK: %v", cause))
	}
}
