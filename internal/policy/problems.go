package policy

import (
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxNamed is how many Nodes or policies a policy's status names for one kind of problem.
const maxNamed = 3

// Problem is something to put right. Its message includes the fix.
type Problem struct {
	Reason  v1alpha1.Reason
	Message string
	// Blocks is true if the problem keeps the policy from being Ready.
	Blocks bool
}

func blocking(reason v1alpha1.Reason, message string) Problem {
	return Problem{Reason: reason, Message: message, Blocks: true}
}

func warning(reason v1alpha1.Reason, message string) Problem {
	return Problem{Reason: reason, Message: message}
}

// sentencef formats a clause, and ends it as a sentence.
func sentencef(format string, args ...any) string {
	return text.Sentence(fmt.Sprintf(format, args...))
}

// Problems lists what is wrong, the gravest first.
func (h Health) Problems() []Problem {
	return slices.Concat(
		h.readingProblems(),
		h.settingsProblems(),
		h.writingProblems(),
		h.surveyProblems(),
		h.reachProblems(),
		h.warnings(),
	)
}

// readingProblems are about what the operator cannot see of the cluster.
func (h Health) readingProblems() []Problem {
	var problems []Problem
	if h.WatchFailure != nil {
		message := "No Node is cordoned, drained, tainted, deleted or restored while " + text.Sentence(h.WatchFailure.Error())
		problems = append(problems, blocking(v1alpha1.ReasonWatchFailing, message))
	}
	if h.Policy.Unreadable != "" {
		problems = append(problems, blocking(v1alpha1.ReasonUnreadable, h.Policy.UnreadableMessage()))
	}
	if len(h.UnreadableRecords) > 0 {
		message := h.UnreadableRecords[0]
		if len(h.UnreadableRecords) > 1 {
			message = fmt.Sprintf("%d records cannot be read. %s", len(h.UnreadableRecords), message)
		}
		problems = append(problems, blocking(v1alpha1.ReasonUnreadable, message))
	}
	return problems
}

// settingsProblems are about the policy's selector and its sources' Secrets.
func (h Health) settingsProblems() []Problem {
	var problems []Problem
	if h.Policy.SelectorErr != nil {
		message := sentencef("nodeSelector: %v", h.Policy.SelectorErr)
		problems = append(problems, blocking(v1alpha1.ReasonInvalidSelector, message))
	}
	if len(h.Misconfigured) > 0 {
		message := text.Sentence(strings.Join(h.Misconfigured, "; "))
		problems = append(problems, blocking(v1alpha1.ReasonSourceMisconfigured, message))
	}
	return problems
}

// writingProblems are about what the API server does not let the operator do.
func (h Health) writingProblems() []Problem {
	var problems []Problem
	if len(h.MissingToDelete) > 0 {
		message := sentencef("The operator's role may not %s, so no Node is cordoned; apply its RBAC again", text.Join(h.MissingToDelete))
		problems = append(problems, blocking(v1alpha1.ReasonMissingPermission, message))
	}
	if len(h.MissingToRestore) > 0 && h.Policy.Spec.Restore == v1alpha1.RestoreAutomatic {
		message := sentencef("restore: Automatic needs the right to %s; apply the operator's RBAC again, or set restore: Manual",
			text.Join(h.MissingToRestore))
		problems = append(problems, blocking(v1alpha1.ReasonMissingPermission, message))
	}
	problems = append(problems, h.leaseProblems()...)
	if len(h.MissingToDeleteClaims) > 0 && h.Policy.Spec.DeleteLocalClaims != nil {
		message := sentencef("deleteLocalClaims needs the right to %s, so Nodes go and their claims stay; "+
			"add the kustomize component config/components/local-claims, or set the chart value localClaims.enabled",
			text.Join(h.MissingToDeleteClaims))
		problems = append(problems, blocking(v1alpha1.ReasonMissingPermission, message))
	}
	if len(h.WriteFailures) > 0 {
		first := h.WriteFailures[0]
		message := sentencef("%d of the operator's writes or reads keep failing; the first, since %s: %s",
			len(h.WriteFailures), text.Time(first.Since.Time), first.Message)
		problems = append(problems, blocking(first.Write.Reason(), message))
	}
	return problems
}

// leaseProblems say why the Leases of deleted Nodes are not kept.
func (h Health) leaseProblems() []Problem {
	cause := h.LeaseRefusal
	if len(h.MissingToKeepLeases) > 0 {
		cause = "the operator's role may not " + text.Join(h.MissingToKeepLeases) + " in kube-node-lease; apply its RBAC again"
	}
	if cause == "" {
		return nil
	}
	message := sentencef("The Leases of deleted Nodes are not kept, so a wrong delete goes unseen, and Nodes that are only presumed gone stay: %s", cause)
	// Whoever withholds the rights on purpose has no use for restore: Automatic.
	if h.Policy.Spec.Restore != v1alpha1.RestoreAutomatic {
		return []Problem{warning(v1alpha1.ReasonMissingPermission, message)}
	}
	return []Problem{blocking(v1alpha1.ReasonMissingPermission, message)}
}

// surveyProblems are about the Ready Nodes that a source did not find as it should.
func (h Health) surveyProblems() []Problem {
	var blind, failed, stale []Problem
	for _, survey := range h.Surveys {
		if len(survey.Blind) > 0 {
			message := survey.BlindMessage(survey.Kind) + "."
			blind = append(blind, blocking(v1alpha1.ReasonSourceBlind, message))
		}
		if survey.Failure != "" {
			message := sentencef("%s could not look up %s", survey.Kind, survey.Failure)
			failed = append(failed, blocking(v1alpha1.ReasonSurveyFailed, message))
		}
		named := survey.Stale[:min(len(survey.Stale), maxNamed)]
		for _, node := range named {
			stale = append(stale, warning(v1alpha1.ReasonStaleProviderID, StaleMessage(node)))
		}
	}
	return slices.Concat(blind, failed, stale)
}

// StaleMessage says how to fix a providerID that is out of date.
func StaleMessage(node existence.StaleNode) string {
	command := existence.AnnotateCommand(node.Name, node.NewID)
	return fmt.Sprintf("The providerID of %s names a machine that was replaced; run: %s", node.Name, command)
}

// reachProblems are about Nodes that the policy selects and cannot look after.
func (h Health) reachProblems() []Problem {
	var problems []Problem
	if len(h.Reach.Contested) > 0 {
		message := sentencef("The policy %s selects %s with the same priority, so no Node of theirs is deleted; raise one priority, or narrow a selector",
			text.List(h.Reach.Rivals, maxNamed), text.List(h.Reach.Contested, maxNamed))
		problems = append(problems, blocking(v1alpha1.ReasonPolicyConflict, message))
	}
	if len(h.Reach.Uncovered) > 0 {
		problems = append(problems, h.noSourceProblem())
	}
	return problems
}

// noSourceProblem names the uncovered Nodes. A policy that covers some other Node can still do its work for that one.
func (h Health) noSourceProblem() Problem {
	names := make([]string, len(h.Reach.Uncovered))
	for i, node := range h.Reach.Uncovered {
		names[i] = node.Name
	}
	message := sentencef("No source owns %s. %s", text.List(names, maxNamed), h.NoSourceFix)
	if len(names) == h.Reach.Nodes {
		return blocking(v1alpha1.ReasonNoSource, message)
	}
	return warning(v1alpha1.ReasonNoSource, message)
}

// warnings are the remaining problems, all of which leave the policy Ready.
func (h Health) warnings() []Problem {
	var problems []Problem
	if h.Policy.Paused {
		problems = append(problems, warning(v1alpha1.ReasonPaused, DescribePause(h.Policy.Name, h.PausedSince)))
	}
	if h.MassFailure != "" {
		problems = append(problems, warning(v1alpha1.ReasonMassFailure, h.MassFailure+" For the choices, run: kubectl node-cleanup status"))
	}
	if len(h.Waiting.Nodes) > 0 {
		message := sentencef("Held Nodes have waited for a person since %s: %s. To see why, and what an approval would lift, run: %s",
			text.Time(h.Waiting.Since), text.List(h.Waiting.Nodes, maxNamed), ReviewCommand(h.Policy.Name))
		problems = append(problems, warning(v1alpha1.ReasonNodesWaiting, message))
	}
	if h.Unanswered != "" {
		problems = append(problems, warning(v1alpha1.ReasonSourceUnknown, h.Unanswered))
	}
	if h.NotifyProblem != "" {
		problems = append(problems, warning(v1alpha1.ReasonNotifyFailed, text.Sentence(h.NotifyProblem)))
	}
	if h.Policy.Spec.StoppedMachines == v1alpha1.Failover && !h.SeesPower {
		message := "stoppedMachines: Failover does nothing, as none of the policy's sources can tell that a machine is off; " +
			"add its cloud's or hypervisor's source, or redfish."
		problems = append(problems, warning(v1alpha1.ReasonFailoverUnsupported, message))
	}
	if h.MemoryProblem != "" {
		problems = append(problems, warning(v1alpha1.ReasonMemoryLost, text.Sentence(h.MemoryProblem)))
	}
	return problems
}
