package scenarios

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/status"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

func expectOneScreen(t *testing.T, screen string) {
	t.Helper()
	if lines := strings.Count(screen, "\n"); lines > status.ScreenLines {
		t.Errorf("the screen has %d lines:\n%s", lines, screen)
	}
	for line := range strings.Lines(screen) {
		line = strings.TrimSuffix(line, "\n")
		if len(line) > status.ScreenColumns || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("this line is too long, or acts on a terminal: %q", line)
		}
	}
}

func TestAQuietClusterIsOneLine(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, byCloud)
	w.readyPool(29)
	w.run(time.Hour)
	if screen := printed(w.statusFacts().Report()); screen != "No Node of 29 is down, and nothing needs a person.\n" {
		t.Error(screen)
	}
}

func TestFiveHundredFailedNodesFitOneScreen(t *testing.T) {
	named := func(node *corev1.Node, machine *doubles.Machine) {
		machine.Name = fmt.Sprintf("ip-10-0-%d-%d.ap-southeast-2.compute.internal", machine.Number/256, machine.Number%256)
		node.Name = machine.Name
	}
	for name, apart := range map[string]time.Duration{"together": 0, "in fifty failures": 11 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 0))
			w, double := newWorld(t, hclouddouble.Start, byCloud+", stoppedMachines: Failover")
			double.SetRateLimit(1_000_000)
			w.readyPool(600)
			kinds := []edit{in(doubles.Terminated), in(doubles.Off), in(doubles.Running), in(doubles.Halted), in(doubles.Strange)}
			extras := []edit{labelled("a", "b"), labelled(statefulLabel, ""), annotated(v1alpha1.AnnotationOptOut, "true"), labelled("node-role.kubernetes.io/master", "")}
			for i := range 500 {
				since := func(node *corev1.Node, _ *doubles.Machine) {
					node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now.Add(-time.Duration(i/10) * apart))
				}
				w.silent(named, since, kinds[random.IntN(len(kinds))], extras[random.IntN(len(extras))])
			}
			for range 3 {
				w.run(4 * time.Minute)
				report := w.statusFacts().Report()
				expectOneScreen(t, printed(report))
				if report.Down < 400 {
					t.Errorf("only %d Nodes are down", report.Down)
				}
			}
		})
	}
}

func TestTheOperatorComesFirstAndTextFromOutsideStaysText(t *testing.T) {
	const hostile = "\x1b[2J\u202e\r\n" + `$(reboot)`
	w, _ := newWorld(t, hclouddouble.Start, byCloud)
	w.readyPool(5)
	w.destroy(w.ready(labelled(statefulLabel, "")))
	w.run(6 * time.Minute)

	facts := w.statusFacts()
	facts.Operator.Liveness = kube.Stopped
	facts.Unread = map[status.Part]error{status.PartHistory: errors.New(hostile)}
	for name := range facts.Owners {
		facts.Owners[name][0].Kind = hostile + strings.Repeat("k", 300)
	}
	facts.Policies[0].Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionSourcesAnswering, Status: metav1.ConditionFalse, Reason: "SurveyFailed", Message: strings.Repeat("\u4e16\x1b[H ", 1000)},
	}
	screen := printed(facts.Report())
	expectOneScreen(t, screen)
	if !strings.HasPrefix(screen, "The operator is not running") || !strings.Contains(screen, "1 will be deleted at") {
		t.Error(screen)
	}
}

func TestACommandThatIsTooLongForALineIsStillOneCommand(t *testing.T) {
	facts := status.Facts{Now: time.Now(), Operator: runningOperator, Policies: make([]v1alpha1.NodeCleanupPolicy, 1)}
	facts.Policies[0].Name = "pool"
	facts.Policies[0].Spec = v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic, Sources: []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}}}
	facts.Nodes = []*nodes.Node{{Name: strings.Repeat("n", 63), Health: nodes.Silent, Since: facts.Now}}
	report := facts.Report()
	screen := printed(report)
	expectOneScreen(t, screen)
	// A shell drops each backslash with its line end.
	typed := strings.Join(strings.Fields(strings.ReplaceAll(screen, "\\\n", "")), " ")
	for _, choice := range report.Groups[0].Choices {
		if !strings.Contains(typed, choice.Command) {
			t.Errorf("%q is missing from:\n%s", choice.Command, screen)
		}
	}
	if !strings.Contains(screen, "\\\n") {
		t.Errorf("no command had to be wrapped:\n%s", screen)
	}
}
