// Package monitoring holds the alerts and the dashboard to the metrics that the operator exports.
package monitoring

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/internal/controller/metrics"
)

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func decode(t *testing.T, path string, into any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(read(t, path)), into); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

func alerts(t *testing.T) []rule {
	t.Helper()
	var file struct {
		Spec struct{ Groups []struct{ Rules []rule } }
	}
	decode(t, "config/components/prometheus/alerts.yaml", &file)
	var rules []rule
	for _, group := range file.Spec.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("found no alerts")
	}
	return rules
}

type target struct{ Expr, LegendFormat string }

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []target
	}
	Templating struct {
		List []struct{ Type, Query string }
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	t.Helper()
	decode(t, "config/components/grafana/node-cleanup.json", &d)
	return d
}

var (
	selector = regexp.MustCompile(`\b([a-z]+_\w+)(\{[^}]*\}|\(?)`)
	matcher  = regexp.MustCompile(`(\w+)\s*(?:=~|!~|!=|=)\s*"([^"]*)"`)
	grouping = regexp.MustCompile(`\bby \(([^)]*)\)`)
	shown    = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	word     = regexp.MustCompile(`\w+`)
)

// exported returns the labels of each series.
func exported() map[string][]string {
	series := map[string][]string{}
	for _, d := range metrics.Definitions() {
		if d.Type == "histogram" {
			series[d.Name+"_bucket"], series[d.Name+"_sum"], series[d.Name+"_count"] = append([]string{"le"}, d.Labels...), d.Labels, d.Labels
		} else {
			series[d.Name] = d.Labels
		}
	}
	return series
}

// apiWords returns the source that declares the phases, reasons, holds and conditions, which are the labels' values.
func apiWords(t *testing.T) string {
	t.Helper()
	return read(t, "api/v1alpha1/reasons.go") + read(t, "api/v1alpha1/record_types.go")
}

// faults lists what a query, and the caption that shows its labels, use and the operator does not export.
func faults(query target, words string) (faults []string) {
	var grouped []string
	for _, by := range grouping.FindAllStringSubmatch(query.Expr, -1) {
		grouped = append(grouped, word.FindAllString(by[1], -1)...)
	}
	for _, label := range shown.FindAllStringSubmatch(query.LegendFormat, -1) {
		if !slices.Contains(grouped, label[1]) {
			faults = append(faults, "the result has no label "+label[1])
		}
	}
	selectors := slices.DeleteFunc(selector.FindAllStringSubmatch(query.Expr, -1), func(match []string) bool { return match[2] == "(" })
	if len(selectors) == 0 {
		faults = append(faults, "it reads no metric")
	}
	for _, match := range selectors {
		labels, known := exported()[match[1]]
		if !known {
			faults = append(faults, "no metric "+match[1])
			continue
		}
		used := slices.Clone(grouped)
		for _, m := range matcher.FindAllStringSubmatch(match[2], -1) {
			used = append(used, m[1])
			for value := range strings.SplitSeq(m[2], "|") {
				if value != "$policy" && !strings.Contains(words, fmt.Sprintf("= %q", value)) {
					faults = append(faults, "no value "+value)
				}
			}
		}
		for _, label := range used {
			if !slices.Contains(labels, label) {
				faults = append(faults, "no label "+label)
			}
		}
	}
	return faults
}

func TestQueriesUseOnlyWhatTheOperatorExports(t *testing.T) {
	var queries []target
	for _, alert := range alerts(t) {
		queries = append(queries, target{alert.Expr, alert.Annotations["summary"]})
	}
	board := readDashboard(t)
	for _, panel := range board.Panels {
		queries = append(queries, panel.Targets...)
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, target{Expr: regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	for _, query := range queries {
		if found := faults(query, apiWords(t)); len(found) > 0 {
			t.Errorf("%s: %s", query.Expr, strings.Join(found, ", "))
		}
	}
}

func TestWrongQueriesWouldBeCaught(t *testing.T) {
	for query, want := range map[target]string{
		{Expr: `sum(node_cleanup_node)`}:                            "no metric node_cleanup_node",
		{Expr: `node_cleanup_time_to_cleanup_seconds`}:              "no metric node_cleanup_time_to_cleanup_seconds",
		{Expr: `sum by (node) (node_cleanup_nodes)`}:                "no label node",
		{Expr: `node_cleanup_source_calls_total{policy="$policy"}`}: "no label policy",
		{Expr: `node_cleanup_holds{hold=~"Storage|MassFailures"}`}:  "no value MassFailures",
		{Expr: `sum(node_cleanup_holds)`, LegendFormat: "{{hold}}"}: "the result has no label hold",
	} {
		if got := faults(query, apiWords(t)); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: want %q, got %q", query.Expr, want, got)
		}
	}
}

func TestDashboardShowsEveryMetric(t *testing.T) {
	panels := fmt.Sprint(readDashboard(t).Panels)
	for _, definition := range metrics.Definitions() {
		if !strings.Contains(panels, definition.Name) {
			t.Errorf("no panel shows %s", definition.Name)
		}
	}
}

func TestEveryAlertIsDocumentedAndTested(t *testing.T) {
	for _, alert := range alerts(t) {
		for path, want := range map[string]string{
			"docs/runbook.md":                      "\n## " + alert.Alert + "\n",
			"docs/monitoring.md":                   "(runbook.md#" + strings.ToLower(alert.Alert) + ") | " + alert.Labels["severity"] + " |",
			"test/monitoring/testdata/alerts.yaml": "alertname: " + alert.Alert + "\n",
		} {
			if !strings.Contains(read(t, path), want) {
				t.Errorf("%s lacks %q", path, want)
			}
		}
		if got := alert.Annotations["runbook_url"]; got != "docs/runbook.md#"+strings.ToLower(alert.Alert) {
			t.Errorf("%s links to %q", alert.Alert, got)
		}
	}
}
