package crd_test

import (
	"encoding/json"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/config/crd"
)

// awkward holds, by format, values at and past the edge of what Go decodes.
var awkward = map[string][]any{
	"int32": {int64(1) << 31, -int64(1)<<31 - 1, int64(9999999999), 1e15},
	"int64": {1e19, -1e19},
	"date-time": {
		"2030-01-01T00:00:00Z", "2030-01-01T00:00:00.5Z", "2030-01-01T00:00:00.000000Z", "2030-01-01t00:00:00.000000z",
		"2030-01-01T00:00:00x000000Z", "2030-01-01T00:00:00.000000+99:99", "2030-02-30T00:00:00.000000Z", "2030-01-01T24:00:00.000000Z",
	},
}

// eachLeaf visits the schema of every scalar, with a function that builds an object which has only that value.
func eachLeaf(schema apiextensionsv1.JSONSchemaProps, wrap func(any) any, visit func(apiextensionsv1.JSONSchemaProps, func(any) any)) {
	for name, field := range schema.Properties {
		eachLeaf(field, func(value any) any { return wrap(map[string]any{name: value}) }, visit)
	}
	if schema.Items != nil {
		eachLeaf(*schema.Items.Schema, func(value any) any { return wrap([]any{value}) }, visit)
	}
	if schema.Format != "" {
		visit(schema, wrap)
	}
}

func admits(t *testing.T, leaf apiextensionsv1.JSONSchemaProps, value any) bool {
	t.Helper()
	// Kubernetes 1.34 does not hold an integer to its format, so that must not be what refuses it.
	if leaf.Type == "integer" {
		leaf.Format = ""
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&leaf, &props, nil); err != nil {
		t.Fatal(err)
	}
	validator, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		t.Fatal(err)
	}
	return validator.Validate(value).IsValid()
}

func TestWhatTheSchemaAdmitsCanBeDecoded(t *testing.T) {
	for kind, test := range map[string]struct {
		definition func() (*apiextensionsv1.CustomResourceDefinition, error)
		into       any
	}{
		"policy": {crd.Policy, &v1alpha1.NodeCleanupPolicy{}},
		"record": {crd.Record, &v1alpha1.NodeCleanup{}},
	} {
		definition, err := test.definition()
		if err != nil {
			t.Fatal(err)
		}
		admitted := 0
		root := *definition.Spec.Versions[0].Schema.OpenAPIV3Schema
		eachLeaf(root, func(value any) any { return value }, func(leaf apiextensionsv1.JSONSchemaProps, wrap func(any) any) {
			if awkward[leaf.Format] == nil {
				t.Errorf("%s: the format %s has no awkward values to try", kind, leaf.Format)
			}
			for _, value := range awkward[leaf.Format] {
				if !admits(t, leaf, value) {
					continue
				}
				admitted++
				encoded, _ := json.Marshal(wrap(value))
				if err := json.Unmarshal(encoded, test.into); err != nil {
					t.Errorf("%s: the schema admits %s: %v", kind, encoded, err)
				}
			}
		})
		if admitted == 0 {
			t.Errorf("%s: the schema admits not even a well-formed time", kind)
		}
	}
}
