package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/creack/pty"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func thirtyHeldNodes(t *testing.T) {
	pool := newPool(t)
	var held []*testbed.Member
	for i := range 30 {
		held = append(held, pool.Dead(fmt.Sprint("held-", i), testbed.Label("rack", fmt.Sprint(i%3))))
	}
	optedOut := pool.Dead("out", testbed.Label("rack", "0"), testbed.Annotation(v1alpha1.AnnotationOptOut, "true"))
	pool.Apply(manual)
	for _, member := range held {
		member.AwaitHeld(v1alpha1.HoldAwaitingApproval)
	}
	optedOut.AwaitPhase(v1alpha1.PhaseHeld)

	testbed.Eventually(t, func() error {
		if table := kubectl(t, "get", "ncp", pool.Name); !strings.Contains(table, "30 since 2") {
			return errors.New(table)
		}
		return nil
	})
	review := "approve --all --policy " + pool.Name + " --dry-run"
	testbed.Contains(t, kubectl(t, "get", "ncp", pool.Name, "-o", "wide"), review)
	run(t, 0, "check").prints("warning Held Nodes have waited for a person since 2", "and 27 more", review)
	for selector, want := range map[string]int{"status.phase=Held": 31, "status.reason=OptedOut": 1, "status.phase=Watching": 0} {
		if got := strings.Count(kubectl(t, "get", "nc", "-o", "name", "--field-selector", selector+",status.policy="+pool.Name), "\n"); got != want {
			t.Errorf("%s selects %d records", selector, got)
		}
	}

	for _, wrong := range [][]string{{}, {"--all", held[0].Name}, {"-l", ""}, {"-l", "a b"}, {"--all", "--policy", ""}, {held[0].Name, "--policy", pool.Name}} {
		run(t, 2, append([]string{"approve"}, wrong...)...)
	}
	count := func(r result, want int) {
		t.Helper()
		if got := strings.Count(r.stdout, " approved"); got != want {
			t.Errorf("%d Nodes were approved, want %d", got, want)
		}
	}
	count(run(t, 0, strings.Fields(review)...), 30)
	onTerminal(t, "n\n").run(t, 3, "approve", "--all", "--policy", pool.Name).complains("lifts AwaitingApproval", "Lift these holds?", "nothing was approved")
	count(onTerminal(t, "y\n").run(t, 0, "approve", "-l", "rack=0", "--policy", pool.Name, "--reason", "rack 0 is scrapped"), 10)
	for i := 0; i < len(held); i += 3 {
		held[i].AwaitDeleted()
	}
	held[1].ExpectKept()
	user := strings.TrimSpace(kubectl(t, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"))
	said := user + ` approved AwaitingApproval, because "rack 0 is scrapped"`
	testbed.Contains(t, held[0].AwaitEvent("Approved"), said)
	run(t, 0, "explain", held[0].Name).prints(said)
	count(run(t, 0, "approve", "--all", "--policy", pool.Name), 20)
	held[1].AwaitDeleted()
	optedOut.ExpectKept()
}

// onTerminal types that into a pseudo-terminal.
func onTerminal(t *testing.T, typed string) call {
	keyboard, terminal, err := pty.Open()
	testbed.Must(t, err)
	t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	_, err = keyboard.WriteString(typed)
	testbed.Must(t, err)
	return call{terminal: terminal}
}

func revokedToken(t *testing.T) {
	pool := newPool(t)
	pool.Apply()
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	pool.HCloud.Rotate()
	run(t, 3, "check").prints("failed hcloud refuses the cluster's Secret node-cleanup-system/" + pool.Name)
}
