// chartgen writes the chart's CRDs, values schema, alerts, admission policies, roles for people and dashboard from config/. Run it from the top of the checkout.
package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const chart = "charts/node-cleanup"

func main() {
	if err := write(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write() error {
	files, err := generate(os.DirFS("."))
	if err != nil {
		return err
	}
	for name, content := range files {
		name = filepath.Join(chart, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the generated files, by their paths in the chart.
func generate(checkout fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	crds, err := fs.Glob(checkout, "config/crd/bases/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, source := range crds {
		if files["crds/"+path.Base(source)], err = convert(checkout, source, adoptable); err != nil {
			return nil, err
		}
	}
	specOf := func(object map[string]any) any { return object["spec"] }
	if files["files/alerts.yaml"], err = convert(checkout, "config/components/prometheus/alerts.yaml", specOf); err != nil {
		return nil, err
	}
	for _, shield := range []string{"shield", "shield-cloud-controllers"} {
		if files["files/"+shield+".yaml"], err = convert(checkout, "config/components/"+shield+"/policy.yaml", specOf); err != nil {
			return nil, err
		}
	}
	if files["files/own-name.yaml"], err = convert(checkout, "config/rbac/own_name_policy.yaml", specOf); err != nil {
		return nil, err
	}
	for _, role := range []string{"aggregate_to_view", "viewer", "approver"} {
		whole := func(object map[string]any) any { return object }
		if files["files/roles/"+role+".yaml"], err = convert(checkout, "config/rbac/"+role+".yaml", whole); err != nil {
			return nil, err
		}
	}
	if files["files/dashboard.json"], err = fs.ReadFile(checkout, "config/components/grafana/node-cleanup.json"); err != nil {
		return nil, err
	}
	files["values.schema.json"], err = valuesSchema(checkout)
	return files, err
}

func read(checkout fs.FS, name string) (object map[string]any, err error) {
	content, err := fs.ReadFile(checkout, name)
	if err != nil {
		return nil, err
	}
	if err := yaml.UnmarshalStrict(content, &object); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return object, nil
}

func convert(checkout fs.FS, source string, change func(map[string]any) any) ([]byte, error) {
	object, err := read(checkout, source)
	if err != nil {
		return nil, err
	}
	content, err := yaml.Marshal(change(object))
	return fmt.Appendf(nil, "# Generated from %s by \"make generate-chart\". Do not edit.\n%s", source, content), err
}

// adoptable marks a CRD as the default release's own: see templates/crds.yaml.
func adoptable(object map[string]any) any {
	crd := unstructured.Unstructured{Object: object}
	crd.SetLabels(map[string]string{"app.kubernetes.io/name": "node-cleanup", "app.kubernetes.io/managed-by": "Helm"})
	crd.SetAnnotations(map[string]string{
		"helm.sh/resource-policy":        "keep",
		"meta.helm.sh/release-name":      "node-cleanup",
		"meta.helm.sh/release-namespace": "node-cleanup-system",
	})
	return object
}

func valuesSchema(checkout fs.FS) ([]byte, error) {
	schema, err := read(checkout, "hack/chartgen/values.schema.yaml")
	if err != nil {
		return nil, err
	}
	const source = "config/crd/bases/nodecleanup.dev_nodecleanuppolicies.yaml"
	crd, err := read(checkout, source)
	if err != nil {
		return nil, err
	}
	versions, _, _ := unstructured.NestedSlice(crd, "spec", "versions")
	if len(versions) != 1 {
		return nil, fmt.Errorf("%s has %d versions, and the chart knows one", source, len(versions))
	}
	version, _ := versions[0].(map[string]any)
	policy, found, _ := unstructured.NestedMap(version, "schema", "openAPIV3Schema", "properties", "spec")
	if !found {
		return nil, fmt.Errorf("%s has no schema for spec", source)
	}
	// Helm's way to drop a key of an earlier values file is null.
	policy["type"] = []any{"object", "null"}
	if err := unstructured.SetNestedMap(schema, policy, "definitions", "policy"); err != nil {
		return nil, err
	}
	tighten(schema)
	content, err := json.MarshalIndent(schema, "", "  ")
	return append(content, '\n'), err
}

// tighten refuses unknown keys, and drops what only the API server understands.
// A misspelt matchLabels that was merely pruned would select every Node.
func tighten(node any) {
	schema, ok := node.(map[string]any)
	if !ok {
		return
	}
	for _, keyword := range []string{"x-kubernetes-validations", "x-kubernetes-list-type", "format"} {
		delete(schema, keyword)
	}
	tighten(schema["items"])
	tighten(schema["additionalProperties"])
	for _, keyword := range []string{"properties", "definitions"} {
		children, _ := schema[keyword].(map[string]any)
		for _, child := range children {
			tighten(child)
		}
	}
	if schema["properties"] != nil {
		schema["additionalProperties"] = false
	}
}
