// Package claims follows what a deleted Node leaves, in a cluster that has the real scheduler, StatefulSet controller and volume binder.
// The tests share one operator and run side by side, each with a pool, a namespace and a storage class of its own.
package claims

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

type (
	spec   = v1alpha1.NodeCleanupPolicySpec
	status = v1alpha1.NodeCleanupStatus
)

var (
	bed            *testbed.Bed
	operator       *controlplane.Process
	metricsAddress string
)

func TestMain(m *testing.M) {
	// So many kubelets miss a few heartbeats together on a busy machine, and that must not be a mass failure.
	options := controlplane.Options{Scheduler: true, NodeGrace: 10 * time.Second}
	testbed.Main(options, func(b *testbed.Bed) (int, error) {
		bed = b
		if err := startOperator(); err != nil {
			return 1, err
		}
		code := m.Run()
		if err := operator.Stop(); err != nil {
			return 1, fmt.Errorf("the operator did not shut down cleanly: %w\n%s", err, operator.Log())
		}
		for _, bad := range []string{"DATA RACE", "panic", "forbidden"} {
			if strings.Contains(operator.Log(), bad) {
				return 1, fmt.Errorf("the operator's log says %q:\n%s", bad, operator.Log())
			}
		}
		return code, nil
	})
}

func startOperator() error {
	err := bed.AllowClaimDeletion(context.Background())
	if err != nil {
		return err
	}
	metricsAddress, err = loopback.FreeAddress()
	if err != nil {
		return err
	}
	operator, err = bed.StartOperator(bed.Binary, "operator", bed.Operator, "--metrics-bind-address="+metricsAddress, "--metrics-secure=false")
	return err
}

// newPool starts a parallel test.
func newPool(t *testing.T) *testbed.Pool {
	t.Helper()
	t.Parallel()
	pool := bed.NewPool(t)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for line := range strings.Lines(operator.Log()) {
			if strings.Contains(line, pool.Name+"-") || strings.Contains(line, `"level":"error"`) {
				t.Log(line)
			}
		}
	})
	return pool
}

// command runs one of our own as the administrator. Other tests' Nodes decide its exit code too, so that is left aside.
func command(t *testing.T, pool *testbed.Pool, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), pool.Binary, append(args, "--kubeconfig", pool.Kubeconfig)...).CombinedOutput()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		testbed.Must(t, err)
	}
	return string(output)
}

// shell runs a script as the administrator, with the real kubectl and those variables.
func shell(t *testing.T, script string, variables ...string) {
	t.Helper()
	sh := exec.CommandContext(t.Context(), "sh", "-euc", script)
	sh.Env = []string{"KUBECONFIG=" + bed.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + bed.Bin + ":" + os.Getenv("PATH")}
	sh.Env = append(sh.Env, variables...)
	if output, err := sh.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// awaitKept waits until each of the member's leftovers is kept for a reason that holds those words.
func awaitKept(member *testbed.Member, words string) {
	member.Await("keeping its claims as "+words, func(s status) bool {
		for _, leftover := range s.Leftovers {
			if !strings.Contains(leftover.KeptBecause, words) {
				return false
			}
		}
		return len(s.Leftovers) > 0
	})
}

func awaitNoLeftovers(member *testbed.Member) status {
	return member.Await("free of leftovers", func(s status) bool { return len(s.Leftovers) == 0 })
}
