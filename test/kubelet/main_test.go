//go:build kubelet

// Package kubelet checks the operator against a real kubelet and containerd.
// A kubelet writes host-wide sysctls, so the test binary builds what it needs and then runs itself again in a sandbox.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var (
	bed      *testbed.Bed
	operator *controlplane.Process
)

func TestMain(m *testing.M) {
	run := enterSandbox
	if os.Getenv(hostNetworkVariable) != "" {
		run = func() error { return runInside(m) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// enterSandbox builds everything while there is a network, and then runs this binary in the sandbox.
func enterSandbox() error {
	if os.Geteuid() != 0 {
		return errors.New("these tests need root, to make their sandbox")
	}
	for _, tool := range [][2]string{
		{"kubelet", "make test-kubelet fetches it"}, {"containerd", "make test-kubelet fetches it"},
		{"unshare", "install util-linux"}, {"findmnt", "install util-linux"}, {"mount", "install mount"}, {"ip", "install iproute2"},
	} {
		if _, err := exec.LookPath(tool[0]); err != nil {
			return fmt.Errorf("%s is not on PATH: %s", tool[0], tool[1])
		}
	}
	ctx := context.Background()
	root, rootErr := controlplane.Root()
	self, selfErr := os.Executable()
	network, networkErr := os.Readlink(networkNamespace)
	if err := errors.Join(rootErr, selfErr, networkErr); err != nil {
		return err
	}
	assets, err := controlplane.Binaries(ctx, os.Stderr)
	if err != nil {
		return err
	}
	binary, err := controlplane.Binary(ctx)
	if err != nil {
		return err
	}

	command := exec.CommandContext(ctx, filepath.Join(root, "hack", "kubelet-sandbox.sh"), append([]string{self}, os.Args[1:]...)...)
	command.Env = append(os.Environ(), hostNetworkVariable+"="+network, "KUBEBUILDER_ASSETS="+assets, "NODE_CLEANUP_BINARY="+binary)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("the sandbox could not be made, or the tests in it failed: %w", err)
	}
	return nil
}

func runInside(m *testing.M) error {
	if err := verifySandbox(); err != nil {
		return err
	}
	tokens, err := writeTokens()
	if err != nil {
		return err
	}
	testbed.Main(controlplane.Options{
		NodeGrace: nodeGrace,
		APIServerFlags: map[string]string{
			"advertise-address": sandboxAddress,
			// A kubelet gets the rights that it has in a real cluster.
			"token-auth-file": tokens, "authorization-mode": "Node,RBAC", "enable-admission-plugins": "NodeRestriction",
		},
	}, func(b *testbed.Bed) (int, error) {
		bed = b
		if operator, err = b.StartOperator(b.Binary, "operator", b.Operator); err != nil {
			return 1, err
		}
		defer operator.Kill()
		return m.Run(), nil
	})
	return nil
}

// newPool starts a parallel test, with one Ready Node as the pool's witness.
func newPool(t *testing.T) *testbed.Pool {
	t.Helper()
	t.Parallel()
	t.Cleanup(func() { testbed.CheckLog(t, operator) })
	pool := bed.NewPool(t)
	pool.Live("witness")
	return pool
}
