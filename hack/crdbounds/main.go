// Command crdbounds narrows the generated CRDs to the values that their Go types can decode.
//
// The API server does not hold an integer to its format, and takes more ways to write a time than Go does.
// One stored object with such a value would be set aside as unreadable, so the schema refuses it at once.
package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

const (
	dateAndTime = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}`
	zone        = `(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
)

var timePatterns = map[reflect.Type]string{
	reflect.TypeFor[metav1.Time]():      dateAndTime + `([.][0-9]{1,9})?` + zone,
	reflect.TypeFor[metav1.MicroTime](): dateAndTime + `[.][0-9]{6}` + zone,
}

func main() {
	for file, kind := range map[string]reflect.Type{
		"nodecleanup.dev_nodecleanuppolicies.yaml": reflect.TypeFor[v1alpha1.NodeCleanupPolicy](),
		"nodecleanup.dev_nodecleanups.yaml":        reflect.TypeFor[v1alpha1.NodeCleanup](),
	} {
		if err := rewrite(filepath.Join("config/crd/bases", file), kind); err != nil {
			log.Fatal(err)
		}
	}
}

func rewrite(path string, kind reflect.Type) error {
	generated, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return err
	}
	var crd map[string]any
	if err := yaml.Unmarshal(generated, &crd); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	versions, _ := child(crd, "spec")["versions"].([]any)
	for _, version := range versions {
		bound(child(child(version, "schema"), "openAPIV3Schema"), kind)
	}
	bounded, err := yaml.Marshal(crd)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("---\n"), bounded...), 0o600)
}

// child returns the object under that key, or nil.
func child(parent any, key string) map[string]any {
	fields, _ := parent.(map[string]any)
	object, _ := fields[key].(map[string]any)
	return object
}

// bound walks a schema beside the type that it describes.
func bound(schema map[string]any, goType reflect.Type) {
	if schema == nil {
		return
	}
	if pattern, isTime := timePatterns[goType]; isTime {
		schema["pattern"] = pattern
		return
	}
	switch goType.Kind() {
	case reflect.Int32:
		setIfUnset(schema, "minimum", math.MinInt32)
		setIfUnset(schema, "maximum", math.MaxInt32)
	case reflect.Pointer:
		bound(schema, goType.Elem())
	case reflect.Slice:
		bound(child(schema, "items"), goType.Elem())
	case reflect.Map:
		bound(child(schema, "additionalProperties"), goType.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(goType) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			bound(child(child(schema, "properties"), name), field.Type)
		}
	}
}

func setIfUnset(schema map[string]any, key string, value int) {
	if _, set := schema[key]; !set {
		schema[key] = value
	}
}
