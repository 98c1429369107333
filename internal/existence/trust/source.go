package trust

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// callTimeout bounds all of one source's calls for a round or a survey.
	callTimeout = 3 * time.Minute
	// listLastsWindows is the age, in grace windows, at which a list saves too few calls to be worth its memory.
	listLastsWindows = 2
)

// NamedSource is one of a policy's sources. Every call to it goes through here, where it is
// bounded in time, a panic becomes an Unknown, and credentials are taken out of what it says.
type NamedSource struct {
	Name   string
	Source existence.Source
	Scrub  func(string) string
	// Digest changes with the source's settings. HasSecret is false if it uses the pod's own identity.
	Digest    string
	HasSecret bool
}

func (n NamedSource) scrub(message string) string {
	if n.Scrub == nil {
		return message
	}
	return n.Scrub(message)
}

func (n NamedSource) claim(node *nodes.Node) (claim existence.Claim, mine bool) {
	defer existence.OnPanic(func(err error) { claim, mine = existence.Claim{Problem: n.scrub(err.Error())}, true })
	return n.Source.Claim(node)
}

func (n NamedSource) look(ctx context.Context, pool existence.Pool, query existence.Query) (findings []existence.Finding) {
	if len(query.Subjects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		findings = slices.Repeat([]existence.Finding{existence.Unknown(n.scrub(err.Error()))}, len(query.Subjects))
	})
	query.Cluster, query.ForgetBefore = pool.Cluster, query.At.Add(-listLastsWindows*pool.GraceWindow)
	findings = n.Source.Look(ctx, query)
	for i := range query.Subjects {
		if findings[i].NoIdentity != "" {
			findings[i].NoIdentity = n.scrub(findings[i].NoIdentity)
		}
		findings[i].Message = n.scrub(findings[i].Message)
		findings[i] = weighPowerOff(pool, query.Subjects[i], findings[i])
	}
	return findings
}

// weighPowerOff has a machine that is off counted as a Gone is, if the policy acts on that.
func weighPowerOff(pool existence.Pool, subject existence.Subject, finding existence.Finding) existence.Finding {
	meaning := ", which this policy counts as absent"
	switch {
	case !finding.PoweredOff || !pool.OffIsGone && !pool.OffFailsOver:
		return finding
	case pool.OffFailsOver && subject.By != infra.ByID && !finding.OfKnown:
		finding.Message += ", but is not known by its id, so its pods are not failed over"
		return finding
	case pool.OffFailsOver:
		meaning = ", so its pods may be failed over"
	}
	off := existence.Gone(v1alpha1.EvidenceAbsent, finding.Message+meaning)
	off.Reason, off.OfKnown, off.NoIdentity = v1alpha1.ReasonMachinePoweredOff, finding.OfKnown, finding.NoIdentity
	return off
}

func (n NamedSource) takeovers(ctx context.Context, query existence.Query) (takeovers []existence.Takeover) {
	finder, ok := n.Source.(existence.TakeoverFinder)
	if !ok {
		return make([]existence.Takeover, len(query.Subjects))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer existence.OnPanic(func(err error) {
		takeovers = slices.Repeat([]existence.Takeover{{Err: errors.New(n.scrub(err.Error()))}}, len(query.Subjects))
	})
	takeovers = finder.Takeovers(ctx, query)
	for i := range takeovers {
		if err := takeovers[i].Err; err != nil {
			takeovers[i].Err = errors.New(n.scrub(err.Error()))
		}
	}
	return takeovers
}
