package compat

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

func addChartValues(o offer) error {
	var values map[string]any
	var accepted chartSchema
	if err := errors.Join(readChartFile("values.yaml", &values), readChartFile("values.schema.json", &accepted)); err != nil {
		return err
	}
	addChartValue(o, "", values)
	addChartSchema(o, "", accepted)
	return nil
}

// chartSchema follows no references: what they lead to is in values.yaml, or is a policy's spec.
type chartSchema struct {
	Properties map[string]chartSchema
	Enum       []any
}

func addChartSchema(o offer, path string, accepted chartSchema) {
	for _, value := range accepted.Enum {
		o.add("chart %s enum %v", path, value)
	}
	for name, property := range accepted.Properties {
		o.add("chart %s.%s accepted", path, name)
		addChartSchema(o, path+"."+name, property)
	}
}

func addChartValue(o offer, path string, value any) {
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		addChartValue(o, path+"."+name, field)
	}
	if len(fields) == 0 {
		preset, _ := json.Marshal(value) // It was read as JSON.
		o.add("chart %s default %s", path, preset)
	}
}

func readChartFile(name string, into any) error {
	content, err := os.ReadFile(filepath.Join(root, "charts", "node-cleanup", name))
	if err != nil {
		return err
	}
	return yaml.Unmarshal(content, into)
}
