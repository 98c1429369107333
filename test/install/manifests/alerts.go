package manifests

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/test/testbed"
)

// ExpectRunbookURLs checks that each alert links to its own section of that page.
func ExpectRunbookURLs(t *testing.T, set Set, page string) {
	t.Helper()
	var file struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert       string            `json:"alert"`
					Annotations map[string]string `json:"annotations"`
				} `json:"rules"`
			} `json:"groups"`
		} `json:"spec"`
	}
	testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(set["PrometheusRule.monitoring.coreos.com/node-cleanup"].Object, &file))
	checked := 0
	for _, group := range file.Spec.Groups {
		for _, rule := range group.Rules {
			checked++
			if got := rule.Annotations["runbook_url"]; got != page+"#"+strings.ToLower(rule.Alert) {
				t.Errorf("%s links to %q", rule.Alert, got)
			}
		}
	}
	if checked == 0 {
		t.Error("found no alert")
	}
}
