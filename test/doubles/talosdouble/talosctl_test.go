//go:build talosctl

package talosdouble_test

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func TestTalosctlTakesTheDoubleForACluster(t *testing.T) {
	if _, err := exec.LookPath("talosctl"); err != nil {
		t.Fatalf("install talosctl: %v", err)
	}
	double, err := talosdouble.Start(
		talosdouble.Member{Name: "cp-1", Address: netip.MustParseAddr("127.0.1.1"), ControlPlane: true},
		talosdouble.Member{Name: "w-1", Hostname: "w-1.example.com", Address: netip.MustParseAddr("127.0.2.1")},
		talosdouble.Member{Name: "w-2", Address: netip.MustParseAddr("127.0.2.2")},
	)
	if err != nil {
		t.Fatal(err)
	}
	defer double.Close()
	home := t.TempDir()
	config := filepath.Join(home, "talosconfig")
	if err := os.WriteFile(config, double.Talosconfig(talosdouble.Reader), 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(node, what string, succeeds bool, wanted ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), "talosctl", append([]string{"--talosconfig", config, "-n", node, "get"}, strings.Fields(what)...)...)
		command.Env = append(os.Environ(), "HOME="+home)
		output, err := command.CombinedOutput()
		t.Logf("talosctl -n %s get %s\n%s", node, what, output)
		if (err == nil) != succeeds {
			t.Errorf("get %s: %v", what, err)
		}
		for _, want := range wanted {
			if !strings.Contains(string(output), want) {
				t.Errorf("get %s: the output lacks %q", what, want)
			}
		}
		return string(output)
	}

	expect("127.0.1.1", "members", true, "MACHINE TYPE", "cp-1", "controlplane", "w-1.example.com", "127.0.2.1", "w-2")
	expect("127.0.1.1", "affiliates --namespace cluster-raw", true, "service/", "w-2")
	expect("127.0.1.1", "discoveryconfigs", false, "not authorized")

	double.Remove("w-2")
	if strings.Contains(expect("127.0.1.1", "members", true, "w-1"), "w-2") {
		t.Error("a removed member is still listed")
	}
	expect("127.0.2.2", "members", false, "no route to host")

	double.ReplaceCertificates()
	expect("127.0.1.1", "members", false, "Unavailable")
}
