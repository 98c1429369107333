package compat

import (
	"errors"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"nodecleanup.dev/node-cleanup/config/crd"
)

type schema = apiextensionsv1.JSONSchemaProps

// A required field with no default is the one addition that can break a user: objects that lack it would be refused.
func TestNoNewFieldOfAReleasedObjectIsRequired(t *testing.T) {
	fields, err := crdFields()
	must(t, err)
	for name, released := range releases(t) {
		for path, field := range fields {
			for _, required := range field.Required {
				property := field.Properties[required]
				if released[typeLine(path, field)] && !released[typeLine(path+"."+required, property)] && property.Default == nil {
					t.Errorf("%s.%s is required, and objects from %s lack it", path, required, name)
				}
			}
		}
	}
}

func addCRDs(o offer) error {
	definitions, err := crds()
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		name, names := definition.Name, definition.Spec.Names
		o.add("crd %s kind %s singular %s scope %s", name, names.Kind, names.Singular, definition.Spec.Scope)
		for _, short := range names.ShortNames {
			o.add("crd %s short name %s", name, short)
		}
		for _, category := range names.Categories {
			o.add("crd %s category %s", name, category)
		}
		for _, version := range definition.Spec.Versions {
			o.add("crd %s %s served %t", name, version.Name, version.Served)
			for _, column := range version.AdditionalPrinterColumns {
				o.add("crd %s %s column %s", name, version.Name, column.Name)
			}
			for _, field := range version.SelectableFields {
				o.add("crd %s %s field selector %s", name, version.Name, field.JSONPath)
			}
		}
	}
	fields, err := crdFields()
	for path, field := range fields {
		addField(o, path, field)
	}
	return err
}

func addField(o offer, path string, field schema) {
	o[typeLine(path, field)] = true
	if field.Default != nil {
		o.add("field %s default %s", path, field.Default.Raw)
	}
	for _, value := range field.Enum {
		o.add("field %s enum %s", path, value.Raw)
	}
	for name := range field.Properties {
		if !slices.Contains(field.Required, name) {
			o.add("field %s.%s optional", path, name)
		}
	}
}

func typeLine(path string, field schema) string { return "field " + path + " type " + field.Type }

func crds() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	policy, policyErr := crd.Policy()
	record, recordErr := crd.Record()
	return []*apiextensionsv1.CustomResourceDefinition{policy, record}, errors.Join(policyErr, recordErr)
}

// crdFields returns every field by its path, such as v1alpha1/NodeCleanupPolicy.spec.sources[].aws.
func crdFields() (map[string]schema, error) {
	definitions, err := crds()
	if err != nil {
		return nil, err
	}
	fields := map[string]schema{}
	var walk func(path string, field schema)
	walk = func(path string, field schema) {
		fields[path] = field
		for name, property := range field.Properties {
			walk(path+"."+name, property)
		}
		if field.Items != nil && field.Items.Schema != nil {
			walk(path+"[]", *field.Items.Schema)
		}
		if field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil {
			walk(path+".*", *field.AdditionalProperties.Schema)
		}
	}
	for _, definition := range definitions {
		for _, version := range definition.Spec.Versions {
			walk(version.Name+"/"+definition.Spec.Names.Kind, *version.Schema.OpenAPIV3Schema)
		}
	}
	return fields, nil
}
