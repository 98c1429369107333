//go:build probe

// Package probe tests the shipped probe, and the verdict that follows from it, through a Linux router.
// The suite runs in network namespaces of its own, which have no way out. It needs root, ip and nft.
package probe

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// insideVariable marks the copy of the suite that runs in its own namespace.
const insideVariable = "NODE_CLEANUP_PROBE_INSIDE"

// The main goroutine keeps the main thread, so that no test can move that thread to another namespace.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) == "" {
		exitOnError(runInNamespace())
		return
	}
	exitOnError(checkIsolated())
	// The tests mostly wait for time-outs, so all of them fit side by side.
	exitOnError(flag.Set("test.parallel", "32"))
	os.Exit(m.Run())
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runInNamespace starts the suite again. The probe dials from any thread, so the whole process must be in the operator's namespace.
func runInNamespace() error {
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; install the packages iproute2 and nftables", err)
		}
	}
	suite := exec.CommandContext(context.Background(), "/proc/self/exe", os.Args[1:]...)
	suite.Env = append(os.Environ(), insideVariable+"=true")
	suite.Stdout = os.Stdout
	suite.Stderr = os.Stderr
	suite.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := suite.Start(); err != nil {
		return fmt.Errorf("making a network namespace, which needs root: %w", err)
	}
	return suite.Wait()
}

// checkIsolated keeps the suite from a real network, should its variable be set by mistake. A new namespace has no interface that is up.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 {
			return errors.New("the suite is not in a network namespace of its own; unset " + insideVariable)
		}
	}
	return nil
}
