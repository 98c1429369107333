//go:build promtool

package monitoring

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

// The chart's copy is the one in Prometheus's own format. hack/chartgen's test holds it to config/.
func TestAlertsFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	promtool(t, "check", "rules", "--lint-fatal", "../../charts/node-cleanup/files/alerts.yaml")
	promtool(t, "test", "rules", "testdata/alerts.yaml")
}

func TestDashboardQueriesAreValidPromQL(t *testing.T) {
	variables := strings.NewReplacer("$__rate_interval", "2m", "$__range", "1d", "$policy", ".*")
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range readDashboard(t).Panels {
		for j, query := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel%d_%d, expr: %q}\n", i, j, variables.Replace(query.Expr))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o644); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}
