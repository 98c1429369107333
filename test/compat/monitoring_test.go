package compat

import (
	"os"
	"path/filepath"
	"strings"
)

// addMetrics reads the reference, which a test of hack/docgen holds to the code.
func addMetrics(o offer) error {
	page, err := os.ReadFile(filepath.Join(root, "docs", "reference", "metrics.md"))
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.NewReplacer("`", "", " ", "").Replace(line), "|")
		name, kind, labels := cells[1], cells[2], cells[3]
		o.add("metric %s %s", name, kind)
		for label := range strings.FieldsFuncSeq(labels, func(r rune) bool { return r == ',' }) {
			o.add("metric %s label %s", name, label)
		}
	}
	return err
}

// addAlerts reads the chart's rules, which are generated from those of the kustomize component.
func addAlerts(o offer) error {
	var file struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	if err := readChartFile("files/alerts.yaml", &file); err != nil {
		return err
	}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" {
				o.add("alert %s", rule.Alert)
			}
		}
	}
	return nil
}
