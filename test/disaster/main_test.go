// Package disaster kills the operator, its leader and its API server in mid-work. Each test has a cluster to itself.
package disaster

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

type spec = v1alpha1.NodeCleanupPolicySpec

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4")
	if err := testbed.Prepare(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// newPool starts a cluster, with one Ready worker as the pool's witness.
func newPool(t *testing.T) *testbed.Pool {
	t.Helper()
	pool := newEmptyPool(t)
	pool.Live("witness")
	return pool
}

// newEmptyPool starts a cluster with no Node.
func newEmptyPool(t *testing.T) *testbed.Pool {
	t.Helper()
	t.Parallel()
	bed, err := testbed.Start(t.Context(), controlplane.Options{})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, bed.Stop()) })
	return bed.NewPool(t)
}

// mustRun runs a command of the binary as the administrator.
func mustRun(t *testing.T, pool *testbed.Pool, args ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), pool.Binary, append(args, "--kubeconfig", pool.Kubeconfig)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
}
