package check

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkPolicies(ctx context.Context) error {
	if len(c.policies) == 0 {
		c.report.about("Policies")(Failed, "There is none, so no Node is watched. For one that fits, run: kubectl node-cleanup plan --suggest")
		return nil
	}
	finder := &credentials.Finder{Local: c.local, Clientset: c.Clientset, Namespace: c.operator.Namespace, ClusterOnly: true}
	sources, err := probe.New(ctx, c.Client, finder, kube.Elsewhere{Nodes: c.nodes, Records: c.records, Policies: c.objects}, c.policies)
	if err != nil {
		return err
	}
	defer sources.Close()
	reachable := slices.DeleteFunc(slices.Clone(sources.Pools), func(pool *probe.Pool) bool { return operatorOnly(pool) != "" })
	if err := sources.Survey(ctx, reachable...); err != nil {
		return err
	}
	for _, pool := range sources.Pools {
		health := sources.Health(ctx, pool)
		health.MissingToRestore = c.missingToRestore
		object := c.objects[slices.IndexFunc(c.objects, func(o v1alpha1.NodeCleanupPolicy) bool { return o.Name == pool.Name })]
		// The operator knows of a loss that it has since written over.
		if memory := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionMemoryIntact); memory != nil && memory.Status == metav1.ConditionFalse {
			health.MemoryProblem = memory.Message
		}
		if notifying := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionNotifying); notifying != nil && notifying.Status == metav1.ConditionFalse {
			health.NotifyProblem = notifying.Message
		}
		health.Waiting = policy.WaitingAmong(c.records, pool.Name)
		note := c.report.about("Policy " + pool.Name)
		health.Surveys = slices.DeleteFunc(health.Surveys, func(s policy.Survey) bool {
			denied := s.Failure != "" && sources.Denied(s.Kind)
			if denied {
				note(Failed, "%s refuses %s: %s Replace the credential, or grant it the permissions on the source's page. No restart is needed.",
					s.Kind, strings.Join(pool.Origins(s.Kind), " or "), text.Sentence(s.Failure))
			}
			return denied
		})
		if judge(note, pool, health, currentReady(&object)); c.testNotify {
			sendTestMessage(ctx, note, notify.Sender{Secret: c.secret}, pool.Policy)
		}
	}
	return nil
}

func (c *checker) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return c.Clientset.CoreV1().Secrets(c.operator.Namespace).Get(ctx, name, metav1.GetOptions{})
}

func sendTestMessage(ctx context.Context, note noter, sender notify.Sender, p *policy.Policy) {
	if p.Spec.Notify == nil {
		note(Skipped, "It has no notify, so no test message was sent.")
		return
	}
	message := notify.Compose(p.Name, []notify.Event{{Kind: notify.Test, At: time.Now().UTC().Truncate(time.Second)}}, 0)
	if err := sender.Send(ctx, p.Spec.Notify.SecretRef.Name, message); err != nil {
		note(Failed, "The test message was not delivered from here: %v.", err)
	} else {
		note(OK, "The receiver took a test message from here.")
	}
}

func operatorOnly(pool *probe.Pool) string {
	for _, binding := range pool.Bindings {
		if binding.OperatorOnly != "" {
			return binding.OperatorOnly
		}
	}
	return ""
}

// currentReady returns the operator's own verdict on the policy as it now is, or nil.
func currentReady(object *v1alpha1.NodeCleanupPolicy) *metav1.Condition {
	if ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.ObservedGeneration == object.Generation {
		return ready
	}
	return nil
}

// judge sets what this machine saw of a policy beside what the operator reports, which has its own network and identity.
func judge(note noter, pool *probe.Pool, health policy.Health, ready *metav1.Condition) {
	if health.Reach.Nodes == 0 {
		note(Warning, "It governs no Node. Look at its nodeSelector, and at policies of a higher priority.")
	} else {
		note(OK, "It governs %s, in the mode %s.", terminal.Count(health.Reach.Nodes, "Node"), pool.Mode)
	}
	if why := operatorOnly(pool); why != "" {
		note(Skipped, "Its sources were not asked from here, as %s. To have them asked, pass --secret.", why)
		health.Misconfigured, health.Surveys = nil, nil
	}
	for _, s := range health.Surveys {
		switch {
		case len(s.Pending) > 0:
			note(Warning, "%s. Check again in a minute.", s.PendingMessage(s.Kind))
		case len(s.Blind) > 0, s.Failure != "":
		case s.NeedsNoSurvey:
			note(OK, "%s %s.", s.Kind, probe.Outcome(s))
		case s.Found > 0:
			note(OK, "%s %s, with %s.", s.Kind, probe.Outcome(s), strings.Join(pool.Origins(s.Kind), " and "))
		case s.Asked > 0:
			note(Warning, "%s %s. New and opted-out Nodes prove nothing, but make sure that the credential is for the right project.", s.Kind, probe.Outcome(s))
		case len(health.Misconfigured) == 0 && pool.Spec.Witnesses != v1alpha1.WitnessesOptional:
			note(Warning, "%s has no Ready Node to prove that it can see, so Nodes that it misses are held as Unwitnessed. For a pool that scales to zero, set witnesses: Optional.", s.Kind)
		}
	}

	for _, s := range health.Surveys {
		if len(s.Blind) == 0 && s.Failure == "" {
			noteUnidentified(note, s)
		}
	}
	told := false
	for _, problem := range health.Problems() {
		told = told || ready != nil && ready.Reason == string(problem.Reason)
		switch {
		case problem.Reason == v1alpha1.ReasonSurveyFailed && ready != nil && ready.Status == metav1.ConditionTrue:
			note(Warning, "From here, %s The operator's last survey went well, so look at this machine's way to the provider first.", problem.Message)
		case problem.Reason == v1alpha1.ReasonSurveyFailed:
			note(Failed, "%s Look at the credential, its permissions and the endpoint.", problem.Message)
		case problem.Blocks:
			note(Failed, "%s", problem.Message)
		default:
			note(Warning, "%s", problem.Message)
		}
	}
	switch {
	case told:
	case ready == nil:
		note(Warning, "The operator has not reported on this version of it. If that lasts, the operator is not working.")
	case ready.Status == metav1.ConditionTrue:
		note(OK, "The operator reports it Ready.")
	case ready.Status == metav1.ConditionFalse:
		note(Failed, "The operator reports %s: %s", ready.Reason, ready.Message)
	default:
		note(Warning, "The operator reports %s: %s", ready.Reason, ready.Message)
	}
}

func noteUnidentified(note noter, s policy.Survey) {
	const mostNamed = 10
	for _, node := range s.Unidentified[:min(len(s.Unidentified), mostNamed)] {
		note(Warning, "%s cannot remember the machine of %s: %s. If the Node dies, it may wait for a person. Mend that, or run: %s", s.Kind, node.Name, node.Why, existence.AnnotateCommand(node.Name, ""))
	}
	if more := len(s.Unidentified) - mostNamed; more > 0 {
		note(Warning, "%s cannot remember the machines of %d more Nodes.", s.Kind, more)
	}
}

func (c *checker) noteUnreadableRecords(note noter) {
	const maxNamed = 10
	messages := policy.UnreadableAmong(c.records, "")
	for _, message := range messages[:min(len(messages), maxNamed)] {
		note(Failed, "%s", message)
	}
	if more := len(messages) - maxNamed; more > 0 {
		note(Failed, "%d more records cannot be read.", more)
	}
}

func (c *checker) checkNodes(context.Context) error {
	note := c.report.about("Nodes")
	c.noteUnreadableRecords(note)
	var unselected []string
	for _, node := range c.nodes {
		if p, _ := c.policies.Governing(node); p == nil {
			unselected = append(unselected, node.Name)
		}
	}
	if len(unselected) == 0 {
		note(OK, "A policy selects every Node.")
	} else {
		note(Warning, "No policy selects %s. If that is not meant, widen a nodeSelector or add a policy.", text.List(unselected, 5))
	}
	for _, node := range c.nodes {
		if node.OptOut.Unreadable != "" {
			note(Warning, "%s is opted out for good, as %s. Correct or remove the annotation.", node.Name, node.OptOut.Unreadable)
		}
	}
	return nil
}
