// Package testbed is what the end-to-end suites share: a real control plane with
// node-cleanup installed, pools of Nodes on a provider double, and ways to wait for an outcome.
package testbed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// Bed is a cluster with config/default applied.
type Bed struct {
	*controlplane.Cluster
	// Binary is the built node-cleanup, and Operator the config of its ServiceAccount.
	Binary   string
	Operator *rest.Config
}

var prepared struct {
	sync.Once
	binary string
	err    error
}

// Prepare builds what the tests run, and then confines this process to loopback. Only its first call does anything.
func Prepare(ctx context.Context) error {
	prepared.Do(func() {
		if prepared.binary, prepared.err = controlplane.Binary(ctx); prepared.err == nil {
			_, prepared.err = controlplane.Binaries(ctx, os.Stderr)
		}
		// Only now, as the builds may have had modules to download.
		loopback.Isolate()
	})
	return prepared.err
}

// Start starts a cluster, and installs node-cleanup without running it.
func Start(ctx context.Context, options controlplane.Options) (*Bed, error) {
	if err := Prepare(ctx); err != nil {
		return nil, err
	}
	cluster, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	bed := &Bed{Cluster: cluster, Binary: prepared.binary}
	if bed.Operator, err = cluster.Install(ctx); err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return bed, nil
}

// Main runs a package's tests on one Bed, and exits. run is given the Bed, and calls m.Run.
func Main(options controlplane.Options, run func(*Bed) (int, error)) {
	// These tests mostly wait, so more of them fit side by side than there are cores.
	_ = flag.Set("test.parallel", "12")
	bed, err := Start(context.Background(), options)
	code := 0
	if err == nil {
		code, err = run(bed)
		err = errors.Join(err, bed.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Run starts the built operator under its ServiceAccount, until the test ends.
func (b *Bed) Run(t *testing.T, args ...string) *controlplane.Process {
	t.Helper()
	return b.RunAs(t, b.Operator, args...)
}

// RunAs is Run with another config.
func (b *Bed) RunAs(t *testing.T, config *rest.Config, args ...string) *controlplane.Process {
	t.Helper()
	operator, err := b.StartOperator(b.Binary, fmt.Sprintf("operator-%d", time.Now().UnixNano()), config, args...)
	Must(t, err)
	t.Cleanup(func() {
		operator.Kill()
		CheckLog(t, operator)
	})
	return operator
}

// CheckLog fails the test if the operator panicked or raced, and shows the log if the test has failed.
func CheckLog(t *testing.T, operator *controlplane.Process) {
	t.Helper()
	log := operator.Log()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		t.Error("the operator panicked, or the race detector fired")
	}
	if t.Failed() {
		t.Logf("the operator's log:\n%s", log)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is generous, since it only ever runs out in a test that fails.
const patience = 2 * time.Minute

// Eventually waits until check returns nil, and otherwise ends the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

// Contains fails the test unless the text holds each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}
