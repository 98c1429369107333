package existence

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// This file is the only place where sources are weighed against each other.

// precedence lists the outcomes, those that win first. Within a row, the policy's first source wins.
var precedence = [][]Outcome{
	// Any sign of the machine keeps the Node.
	{Running, Renewing, Exists},
	{Stopped},
	// So does doubt.
	{Unknown, OffButRefuted, OffButStale},
	{Waiting},
	// A source that was refuted cannot see the Node's machine, so no other's evidence may skip its doubt.
	{Refuted, Stale},
	// A source that still sees a machine outweighs one that misses it, since that machine can still be writing.
	{Reassigned},
	{Replaced},
	{PoweredOff},
	// Otherwise the strongest miss counts.
	{Terminated},
	{Retired},
	{Absent},
	{Presumed},
}

func (o Outcome) outweighs(other Outcome) bool {
	if other == NotMine {
		return o != NotMine
	}
	for _, row := range precedence {
		if slices.Contains(row, other) {
			return false
		}
		if slices.Contains(row, o) {
			return true
		}
	}
	return false
}

// Conclusion is the verdict that speaks for all of a policy's sources.
type Conclusion struct {
	v1alpha1.SourceVerdict
	Outcome Outcome
}

// Decisive returns the Conclusion from verdicts that Combine has returned, or that a record holds.
func Decisive(verdicts []v1alpha1.SourceVerdict) Conclusion {
	conclusion := Conclusion{SourceVerdict: v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictNotMine, Reason: v1alpha1.ReasonNoSource}}
	for _, verdict := range verdicts {
		if outcome := OutcomeOf(verdict); outcome.outweighs(conclusion.Outcome) {
			conclusion = Conclusion{verdict, outcome}
		}
	}
	return conclusion
}

// LeaseHistory says whether a Node's Lease may have been renewed after the Node fell silent.
type LeaseHistory uint8

// The histories.
const (
	LeaseStoodStill LeaseHistory = iota
	LeaseRenewedSinceSilence
)

// The names under which a record shows the verdicts that no source gave.
const (
	FromCluster    = "cluster"
	FromRetirement = "retire"
)

// Circumstances are what is known of a Node besides the sources' answer.
type Circumstances struct {
	Lease LeaseHistory
	// Succession is set if a Ready Node runs on the Node's machine.
	Succession *Succession
	// Retirement says who has retired the Node, and why. It is empty if nobody has.
	Retirement string
}

// Combine returns an answer's verdicts as they count under the rules.
func Combine(answer Answer, rules Rules, known Circumstances) []v1alpha1.SourceVerdict {
	verdicts := slices.Clone(answer.Sources)
	if known.Lease == LeaseRenewedSinceSilence {
		reinstateRuledOut(verdicts, answer.RuledOut)
	}
	setFallbacksAside(verdicts, answer.Fallbacks)
	verdicts = withoutCached(verdicts, answer.Cached, rules)
	if known.Succession != nil {
		verdicts = withSuccession(verdicts, answer.Indirect, known.Succession)
	}
	if known.Retirement != "" {
		verdicts = withRetirement(verdicts, known.Retirement)
	}
	return verdicts
}

// setAside keeps a verdict in the record, where it no longer counts.
func setAside(verdict *v1alpha1.SourceVerdict, why string) {
	if OutcomeOf(*verdict) == NotMine {
		return
	}
	NotMine.WriteTo(verdict)
	verdict.Message += ", but " + why
	verdict.Doubts = nil
}

// setFallbacksAside lets no time-out keep a Node waiting, or condemn it, on which another source has an opinion.
func setFallbacksAside(verdicts []v1alpha1.SourceVerdict, fallbacks []string) {
	isFallback := func(v v1alpha1.SourceVerdict) bool { return slices.Contains(fallbacks, v.Source) }
	hasOpinion := func(v v1alpha1.SourceVerdict) bool { return !isFallback(v) && OutcomeOf(v) != NotMine }
	if len(fallbacks) == 0 || !slices.ContainsFunc(verdicts, hasOpinion) {
		return
	}
	for i, verdict := range verdicts {
		if isFallback(verdict) && OutcomeOf(verdict) != Renewing {
			setAside(&verdicts[i], "another source decides")
		}
	}
}

// withSuccession adds what the cluster shows. An inventory that sees the Node's own machine, or cannot tell, still keeps the Node:
// the successor may be a copy of it.
func withSuccession(verdicts []v1alpha1.SourceVerdict, indirect []string, succession *Succession) []v1alpha1.SourceVerdict {
	for i, verdict := range verdicts {
		outcome := OutcomeOf(verdict)
		speaksOfSuccessor := slices.Contains(indirect, verdict.Source) && outcome != Renewing
		knowsLess := outcome == Reassigned && succession.BootedAgain
		if speaksOfSuccessor || knowsLess {
			setAside(&verdicts[i], "the machine runs another Node now")
		}
	}
	return append(verdicts, succession.verdict())
}

// withRetirement adds a person's word, which overrules all but a machine that is seen to run. One that runs another Node still gets no taint.
func withRetirement(verdicts []v1alpha1.SourceVerdict, retirement string) []v1alpha1.SourceVerdict {
	for i, verdict := range verdicts {
		outcome := OutcomeOf(verdict)
		if outcome.IsAlive() || outcome.IsSuperseded() || outcome == Terminated {
			verdicts[i].Doubts = nil
		} else {
			setAside(&verdicts[i], "the Node is retired")
		}
	}
	word := v1alpha1.SourceVerdict{Source: FromRetirement, Message: retirement}
	Retired.WriteTo(&word)
	return append(verdicts, word)
}

// reinstateRuledOut lets the machines count that seemed too new to be the Node's.
// The kubelet of such a machine may have renewed the Lease, and posted no status.
func reinstateRuledOut(verdicts, ruledOut []v1alpha1.SourceVerdict) {
	for _, newcomer := range ruledOut {
		i := slices.IndexFunc(verdicts, func(v v1alpha1.SourceVerdict) bool {
			return v.Source == newcomer.Source && OutcomeOf(v).IsGone()
		})
		if i < 0 {
			continue
		}
		verdict := &verdicts[i]
		outcome := OutcomeOf(newcomer)
		outcome.WriteTo(verdict)
		verdict.Message = newcomer.Message + ", and may have taken the Node over, since its Lease was renewed after it fell silent"
		if !outcome.IsGone() {
			verdict.GoneKey = ""
			verdict.Witness = ""
			verdict.Doubts = nil
		}
	}
}

// withoutCached sets aside the sources that have yet to forget a machine, if another has evidence for the fast track.
func withoutCached(verdicts []v1alpha1.SourceVerdict, cached []string, rules Rules) []v1alpha1.SourceVerdict {
	if !slices.ContainsFunc(verdicts, rules.TakesFastTrack) {
		return verdicts
	}
	rest := slices.Clone(verdicts)
	for i := range rest {
		if slices.Contains(cached, rest[i].Source) {
			NotMine.WriteTo(&rest[i])
			rest[i].Message = "the fast track does not wait for it to forget the machine"
		}
	}
	if !rules.TakesFastTrack(Decisive(rest).SourceVerdict) {
		return verdicts
	}
	return rest
}

// WeakenMisses grades the misses of the sources of one kind by the weakest. Each of those sources holds
// only some of the machines, and the Node's machine may belong to the source that is least sure.
func WeakenMisses(verdicts []v1alpha1.SourceVerdict) {
	if !slices.ContainsFunc(verdicts, func(v v1alpha1.SourceVerdict) bool { return OutcomeOf(v) == Presumed }) {
		return
	}
	for i := range verdicts {
		if OutcomeOf(verdicts[i]) == Absent {
			Presumed.WriteTo(&verdicts[i])
		}
	}
}

// AnySuperseded says whether any source saw the machine, or its successor, under a newer Node.
func AnySuperseded(verdicts []v1alpha1.SourceVerdict) bool {
	return slices.ContainsFunc(verdicts, func(v v1alpha1.SourceVerdict) bool { return OutcomeOf(v).IsSuperseded() })
}

// HasBootedAgain says whether the decisive verdict is that the machine has booted under a newer Node.
func HasBootedAgain(verdicts []v1alpha1.SourceVerdict) bool {
	return slices.ContainsFunc(verdicts, func(v v1alpha1.SourceVerdict) bool { return v.BootedAgain }) && Decisive(verdicts).Outcome == Replaced
}

// Doubts returns why a decisive Gone cannot be trusted yet. Doubts about weaker evidence do not count.
func Doubts(verdicts []v1alpha1.SourceVerdict) []v1alpha1.Doubt {
	decisive := Decisive(verdicts)
	if !decisive.Outcome.IsGone() {
		return nil
	}
	var doubts []v1alpha1.Doubt
	for _, verdict := range verdicts {
		if isWeaker(verdict.Evidence, decisive.Evidence) {
			continue
		}
		for _, doubt := range verdict.Doubts {
			if !slices.ContainsFunc(doubts, func(d v1alpha1.Doubt) bool { return d.Reason == doubt.Reason }) {
				doubts = append(doubts, doubt)
			}
		}
	}
	return doubts
}

func isWeaker(evidence, than v1alpha1.Evidence) bool {
	switch evidence {
	case v1alpha1.EvidenceTerminated:
		return false
	case v1alpha1.EvidenceAbsent:
		return than == v1alpha1.EvidenceTerminated
	}
	return than == v1alpha1.EvidenceTerminated || than == v1alpha1.EvidenceAbsent
}
