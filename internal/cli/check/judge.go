package check

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/redfish"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// judge sets what this machine saw of a policy beside what the operator reports, which has its own network and identity.
// ready is the operator's Ready condition, or nil if the operator has not reported on the policy as it now is.
func judge(note noter, pool *probe.Pool, health policy.Health, ready *metav1.Condition) {
	if health.Reach.Nodes == 0 {
		note(Warning, "It governs no Node. Look at its nodeSelector, and at policies of a higher priority.")
	} else {
		note(OK, "It governs %s, in the mode %s.", text.Count(health.Reach.Nodes, "Node"), pool.Mode)
	}
	if why := operatorOnly(pool); why != "" {
		note(Skipped, "Its sources were not asked from here, as %s. To have them asked, pass --secret.", why)
		health.Misconfigured = nil
		health.Surveys = nil
	}

	for _, survey := range health.Surveys {
		if survey.Kind == redfish.Kind {
			noteTies(note, pool, survey)
		} else {
			noteSurvey(note, pool, health, survey)
		}
	}
	for _, survey := range health.Surveys {
		if !wentWrong(survey) && survey.Kind != redfish.Kind {
			noteUnidentified(note, survey)
		}
	}
	problems := health.Problems()
	for _, problem := range problems {
		noteProblem(note, problem, ready)
	}
	noteOperatorsReport(note, ready, problems)
}

// wentWrong says whether a survey failed or showed its source to be blind. The policy's problems report both.
func wentWrong(survey policy.Survey) bool {
	return len(survey.Blind) > 0 || survey.Failure != ""
}

func noteSurvey(note noter, pool *probe.Pool, health policy.Health, survey policy.Survey) {
	if len(survey.Pending) > 0 {
		note(Warning, "%s. Check again in a minute.", survey.PendingMessage(survey.Kind))
		return
	}
	if wentWrong(survey) {
		return
	}
	switch {
	case survey.NeedsNoSurvey:
		note(OK, "%s %s.", survey.Kind, probe.Outcome(survey))
	case survey.Found > 0:
		note(OK, "%s %s, with %s.", survey.Kind, probe.Outcome(survey), strings.Join(pool.Origins(survey.Kind), " and "))
	case survey.Asked > 0:
		note(Warning, "%s %s. New and opted-out Nodes prove nothing, but make sure that the credential is for the right project.",
			survey.Kind, probe.Outcome(survey))
	case len(health.Misconfigured) == 0 && pool.Spec.Witnesses != v1alpha1.WitnessesOptional:
		note(Warning, "%s has no Ready Node to prove that it can see, so Nodes that it misses are held as Unwitnessed. "+
			"For a pool that scales to zero, set witnesses: Optional.", survey.Kind)
	}
}

func noteUnidentified(note noter, survey policy.Survey) {
	const maxNamed = 10
	named := survey.Unidentified[:min(len(survey.Unidentified), maxNamed)]
	for _, node := range named {
		note(Warning, "%s cannot remember the machine of %s: %s. If the Node dies, it may wait for a person. Fix that, or run: %s",
			survey.Kind, node.Name, node.Why, existence.AnnotateCommand(node.Name, ""))
	}
	if more := len(survey.Unidentified) - maxNamed; more > 0 {
		note(Warning, "%s cannot remember the machines of %d more Nodes.", survey.Kind, more)
	}
}

func noteProblem(note noter, problem policy.Problem, ready *metav1.Condition) {
	operatorIsContent := ready != nil && ready.Status == metav1.ConditionTrue
	switch {
	case problem.Reason == v1alpha1.ReasonSurveyFailed && operatorIsContent:
		note(Warning, "From here, %s The operator's last survey went well, so look at this machine's way to the provider first.", problem.Message)
	case problem.Reason == v1alpha1.ReasonSurveyFailed:
		note(Failed, "%s Look at the credential, its permissions and the endpoint.", problem.Message)
	case problem.Blocks:
		note(Failed, "%s", problem.Message)
	default:
		note(Warning, "%s", problem.Message)
	}
}

// noteOperatorsReport passes on the operator's Ready condition, unless that repeats a problem which was seen from here too.
func noteOperatorsReport(note noter, ready *metav1.Condition, seenHere []policy.Problem) {
	if ready == nil {
		note(Warning, "The operator has not reported on this version of it. If that lasts, the operator is not working.")
		return
	}
	for _, problem := range seenHere {
		if string(problem.Reason) == ready.Reason {
			return
		}
	}
	switch ready.Status {
	case metav1.ConditionTrue:
		note(OK, "The operator reports it Ready.")
	case metav1.ConditionFalse:
		note(Failed, "The operator reports %s: %s", ready.Reason, ready.Message)
	default:
		note(Warning, "The operator reports %s: %s", ready.Reason, ready.Message)
	}
}
