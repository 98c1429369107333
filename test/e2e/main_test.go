// Package e2e runs the built operator, under its own ServiceAccount, against a real control plane.
// The tests share one operator and run side by side, each with a pool of its own.
package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var (
	bed            *testbed.Bed
	operator       *controlplane.Process
	metricsAddress string
)

func TestMain(m *testing.M) {
	testbed.Main(controlplane.Options{}, func(b *testbed.Bed) (code int, err error) {
		bed = b
		// With one worker always Ready, no test's failures are all of the cluster's workers.
		anchor := kubeletsim.New(b.Clientset, kubeletsim.NewNode("anchor", "", doubles.NewMachine(1<<20)))
		if err := anchor.Start(context.Background()); err != nil {
			return 1, err
		}
		defer anchor.Silence()
		if metricsAddress, err = loopback.FreeAddress(); err != nil {
			return 1, err
		}
		flags := []string{"--leader-elect", "--metrics-bind-address=" + metricsAddress, "--metrics-secure=false"}
		if operator, err = b.StartOperator(b.Binary, "operator", b.Operator, flags...); err != nil {
			return 1, err
		}
		tested := make(chan int)
		go func() { tested <- m.Run() }()
		select {
		case code = <-tested:
		case <-operator.Exited():
			return 1, fmt.Errorf("the operator has exited:\n%s", operator.Log())
		}
		if err := operator.Stop(); err != nil {
			return 1, fmt.Errorf("the operator did not shut down cleanly: %w\n%s", err, operator.Log())
		}
		if len(logLines("DATA RACE"))+len(logLines("panic")) > 0 {
			return 1, fmt.Errorf("the operator panicked, or the race detector fired:\n%s", operator.Log())
		}
		if errors := logLines(`"level":"error"`, "forbidden"); len(errors) > 0 {
			return 1, fmt.Errorf("the operator's role is too narrow:\n%s", strings.Join(errors, ""))
		}
		return code, nil
	})
}

// newPool starts a parallel test, with one Ready Node as the pool's witness.
func newPool(t *testing.T) *testbed.Pool {
	t.Helper()
	pool := newEmptyPool(t)
	pool.Live("witness")
	return pool
}

func newEmptyPool(t *testing.T) *testbed.Pool {
	t.Helper()
	t.Parallel()
	pool := bed.NewPool(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the operator's log:\n%s", strings.Join(logLines(`"policy":"`+pool.Name+`"`), "")+strings.Join(logLines(`"level":"error"`), ""))
		}
	})
	return pool
}

// logLines returns the operator's log lines that hold all of the parts.
func logLines(parts ...string) []string {
	var lines []string
next:
	for line := range strings.Lines(operator.Log()) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue next
			}
		}
		lines = append(lines, line)
	}
	return lines
}
