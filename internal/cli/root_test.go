package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestMistakesAreCaughtBeforeAnyCall(t *testing.T) {
	for _, test := range []struct {
		line string
		code int
		says string
	}{
		{"version", 0, "node-cleanup dev (go"},
		{"version -o json", 0, `"version": "dev"`},
		{"completion bash", 0, "__complete"},
		{"plna", exitBadInput, "Did you mean this? plan"},
		{"plan --nope", exitBadInput, "run: node-cleanup plan --help"},
		{"plan -o wide", exitBadInput, "json or yaml"},
		{"plan policy.yaml", exitBadInput, "-f policy.yaml"},
		{"plan -f no-such-file", exitBadInput, "no-such-file: no such file"},
		{"plan -f -", exitBadInput, "no NodeCleanupPolicy in -, only Namespace"},
		{"plan --suggest -f -", exitBadInput, "takes no --filename"},
		{"explain ../pods", exitBadInput, "cannot be the name of a Node"},
		{"approve n --hold OptedOut", exitBadInput, "no hold that can be approved"},
		{"approve n --hold=", exitBadInput, "cannot be empty"},
		{"retire", exitBadInput, "give the names of Nodes"},
		{"retire n", exitBadInput, "pass --yes"},
		{"retire ../pods --yes", exitBadInput, "cannot be the name of a Node"},
		{"retire n --yes --reason " + strings.Repeat("x", 257), exitBadInput, "longer than 256"},
		{"release", exitBadInput, "either --all or"},
		{"release n --all", exitBadInput, "either --all or"},
		{"check --kubeconfig no-such-file", exitFailed, "finding the cluster"},
	} {
		var output bytes.Buffer
		root := NewCommand()
		root.SetIn(strings.NewReader("kind: Namespace"))
		root.SetOut(&output)
		root.SetErr(&output)
		actAs(root, "node-cleanup", strings.Fields(test.line))
		if code := execute(t.Context(), root); code != test.code || !strings.Contains(output.String(), test.says) {
			t.Errorf("%s: exit code %d, and: %.300s", test.line, code, output.String())
		}
	}
}

func TestWithNoKubeconfigNothingIsTried(t *testing.T) {
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := newSession(&cobra.Command{}).connect(); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("got %v", err)
	}
}
