package lifecycle

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// weighAnswer adds a Gone to the count. Anything else resets it.
func (s *step) weighAnswer() {
	if s.verdictsDependOnLease() && s.Lease == nil {
		s.need(NeedLease)
		return
	}
	before := s.freeze()
	s.recordVerdicts()
	if s.mustCheckLease(before) && !s.leaseIsSilent(before) {
		return
	}

	decisive := s.decisive()
	switch s.bearingOfAnswer(before) {
	case tooEarly:
		s.backToUsualTimes()
	case clearsCount:
		s.reset(decisive.Reason, s.watchingMessage())
	case interruptsCount:
		s.interrupt(before)
	case startsNewCount:
		s.reset(decisive.Reason, "")
		s.countGone()
	case startsTrustedCount:
		s.reset(decisive.Reason, "")
		s.Status.GoneSince = before.Status.GoneSince
		s.countGone()
	case addsToCount:
		s.countGone()
	}
}

// verdictsDependOnLease says whether the time of the Node's last heartbeat decides which machine or Node came after it.
func (f *facts) verdictsDependOnLease() bool {
	return len(f.Answer.RuledOut) > 0 || f.ClusterState.successions[f.Node.UID] != nil
}

func (f *facts) circumstances() existence.Circumstances {
	known := existence.Circumstances{Lease: f.leaseHistory(), Succession: f.succession()}
	if retirement := f.retirement(); retirement != nil {
		known.Retirement = DescribeRetirement(retirement)
	}
	return known
}

// Verdicts returns the snapshot's Answer as a record would show it, with what the other Nodes show and a person's word.
func Verdicts(snapshot Snapshot) []v1alpha1.SourceVerdict {
	f := factsOf(snapshot)
	return existence.Combine(*f.Answer, f.Policy.Rules(), f.circumstances())
}

// recordVerdicts puts the answer in the status.
func (s *step) recordVerdicts() {
	answer := *s.Answer
	answer.Sources = keepPreviousErrorText(answer.Sources, s.Status.Sources)
	s.Status.Sources = existence.Combine(answer, s.Policy.Rules(), s.circumstances())
	if s.seesMachineRun() {
		s.voidRetirement()
	}

	decisive := s.decisive()
	if s.Status.Verdict != decisive.Verdict {
		s.Status.Verdict = decisive.Verdict
		s.Status.VerdictSince = stamp(answer.At)
	}
	if !decisive.Outcome.IsGone() && !s.hasRefutableVerdict() {
		s.Status.LeaseRenewTime = nil
	}
}

func (s *step) countGone() {
	s.Status.Evidence = s.decisive().Evidence
	s.setCount(s.countWithAnswer())
	if s.Status.GoneSince == nil && !s.isDistrusted() {
		s.Status.GoneSince = s.Status.FirstGoneAt
	}
}

// keepPreviousErrorText keeps the last wording of an error that differs only in request ids and the like, so that it is not written again.
func keepPreviousErrorText(verdicts, previous []v1alpha1.SourceVerdict) []v1alpha1.SourceVerdict {
	verdicts = slices.Clone(verdicts)
	for i := range min(len(verdicts), len(previous)) {
		if existence.OutcomeOf(verdicts[i]) == existence.Unknown && text.SameGist(verdicts[i].Message, previous[i].Message) {
			verdicts[i].Message = previous[i].Message
		}
	}
	return verdicts
}

// watchingMessage says why a Node with no count is kept, and what to do about that.
func (f *facts) watchingMessage() string {
	decisive := f.decisive()
	if decisive.Outcome == existence.NotMine {
		if cause := f.whyNoOpinion(); cause != "" {
			return cause + " The Node is kept until a source can tell. To let a long silence decide, add the source lease." + f.optOutNote()
		}
		return fmt.Sprintf("No source of the policy %s owns this Node (providerID %q). %s%s",
			f.Policy.Name, text.Clip(f.Node.ProviderID, 200), f.NoSourceFix(f.Node), f.optOutNote())
	}
	return quote(decisive) + " " + adviceFor(decisive.Outcome, f.Node) + f.retirementNote() + f.optOutNote()
}

// whyNoOpinion quotes a source that owns the Node and cannot say anything of it, such as a BMC that does not answer.
func (f *facts) whyNoOpinion() string {
	for _, verdict := range f.Status.Sources {
		if verdict.Message != "" {
			return quote(existence.Conclusion{SourceVerdict: verdict})
		}
	}
	return ""
}

func adviceFor(outcome existence.Outcome, node *nodes.Node) string {
	switch outcome {
	case existence.Running:
		return "The Node is kept. Look at its kubelet and its network." + reinstallAdvice(node)
	case existence.Renewing:
		return "The Node is kept. Look at its kubelet and its network."
	case existence.Exists:
		return "The Node is kept for as long as the machine exists."
	case existence.Stopped:
		return "The Node is kept until the machine is started or destroyed."
	case existence.OffButStale:
		return "Its providerID names a machine that was replaced. Run: " + existence.AnnotateCommand(node.Name, "")
	case existence.OffButRefuted:
		return "That verdict does not count until the machine is found running."
	}
	return "The Node is kept until the source can tell."
}

// reinstallAdvice names a cause of silence that only k3s and RKE2 have.
func reinstallAdvice(node *nodes.Node) string {
	if !node.HasPassword || !node.IsSilent() {
		return ""
	}
	return ` If the machine was reinstalled, it is refused with "Node password rejected" until its old Node is gone. Then run: kubectl delete node ` + node.Name
}

// optOutNote reports an opt-out that would otherwise show only once the Node is held.
func (f *facts) optOutNote() string {
	if f.Node.OptOut.Unreadable == "" {
		return ""
	}
	return " The Node is opted out, because " + text.Sentence(f.Node.OptOut.Unreadable)
}
