package disaster

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/cli/check"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func markedWith(marks nodes.Marks) testbed.Edit {
	return func(node *corev1.Node, _ *doubles.Machine) { nodes.SetMarks(node, marks) }
}

func cordonedByAPerson(node *corev1.Node, _ *doubles.Machine) { node.Spec.Unschedulable = true }

// adviceToRelease runs check, and returns the arguments of the release command that it advises.
func adviceToRelease(t *testing.T, pool *testbed.Pool) []string {
	t.Helper()
	// check ends with a failure here, as no operator runs.
	output, _ := exec.CommandContext(t.Context(), pool.Binary, "check", "-o", "json", "--kubeconfig", pool.Kubeconfig).Output()
	var report check.Report
	testbed.Must(t, json.Unmarshal(output, &report))
	for _, finding := range report.Findings {
		_, arguments, found := strings.Cut(finding.Message, "run: kubectl node-cleanup release ")
		if found && finding.Result == check.Warning {
			return strings.Fields(arguments)
		}
	}
	return nil
}

func TestCheckNamesReadyNodesThatCameBackWithOurMarksAndHowToFreeThem(t *testing.T) {
	pool := newPool(t)
	failover := nodes.Marks{OutOfService: true, Shutdown: true}
	stillOff := pool.Dead("still-off", markedWith(failover))
	pool.Live("in-repair", cordonedByAPerson)
	back := []*testbed.Member{
		pool.Live("drained", markedWith(nodes.Marks{Cordon: true})),
		pool.Live("failed-over", markedWith(nodes.Marks{OutOfService: true})),
		pool.Live("stopped", markedWith(nodes.Marks{Shutdown: true})),
	}
	var want []string
	for _, member := range back {
		want = append(want, member.Name)
	}

	if got := adviceToRelease(t, pool); !slices.Equal(got, want) {
		t.Fatalf("check advises to release %v, want %v", got, want)
	}
	_, err := pool.Kubectl(t.Context(), "", "delete", "-k", "config/crd")
	testbed.Must(t, err)
	if got := adviceToRelease(t, pool); !slices.Equal(got, want) {
		t.Fatalf("after an uninstall, check advises to release %v, want %v", got, want)
	}

	mustRun(t, pool, append([]string{"release"}, want...)...)
	for _, member := range back {
		member.AwaitMarks(nodes.Marks{})
	}
	stillOff.AwaitMarks(failover)
	if got := adviceToRelease(t, pool); got != nil {
		t.Errorf("check still advises to release %v", got)
	}
}
