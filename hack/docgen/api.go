package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"nodecleanup.dev/node-cleanup/config/crd"
)

type schema = apiextensionsv1.JSONSchemaProps

func apiPage(sources string) (*page, error) {
	p := newPage("API")
	p.paragraph("Both kinds are cluster-scoped, in `nodecleanup.dev/v1alpha1`. [Policy](../policy.md) explains how to choose the values.")
	p.paragraph("A duration is from `1s` to `87600h`, in `h`, `m` and `s` with no spaces, such as `90s`, `5m` or `168h`.")
	for _, read := range []func() (*apiextensionsv1.CustomResourceDefinition, error){crd.Policy, crd.Record} {
		definition, err := read()
		if err != nil {
			return nil, err
		}
		names, root := definition.Spec.Names, definition.Spec.Versions[0].Schema.OpenAPIV3Schema
		p.paragraph("## %s", names.Kind)
		p.paragraph("%s Its short name is %s.", root.Description, code(names.ShortNames...))
		for _, part := range []string{"spec", "status"} {
			p.paragraph("### %s %s", names.Kind, part)
			p.table([]string{"Field", "Type", "Default", "Meaning"}, fieldRows("", root.Properties[part]))
		}
	}
	return p, addConstants(p, sources)
}

func fieldRows(prefix string, object schema) [][]string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field, preset := object.Properties[name], ""
		if field.Default != nil {
			preset = code(strings.Trim(string(field.Default.Raw), `"`))
		} else if slices.Contains(object.Required, name) {
			preset = "required"
		}
		meaning := field.Description
		if rest, named := strings.CutPrefix(meaning, name); named {
			meaning = code(name) + rest
		}
		rows = append(rows, []string{code(prefix + name), typeOf(field), preset, meaning + rulesOf(field)})
		switch {
		case name == "conditions":
			// They are Kubernetes's standard ones.
		case field.Items != nil:
			rows = append(rows, fieldRows(prefix+name+"[].", *field.Items.Schema)...)
		default:
			rows = append(rows, fieldRows(prefix+name+".", field)...)
		}
	}
	return rows
}

func isDurationRule(rule apiextensionsv1.ValidationRule) bool {
	return strings.HasPrefix(rule.Message, "must be a duration")
}

// validations includes those that controller-gen puts under allOf when both a type and a field have some.
func validations(field schema) apiextensionsv1.ValidationRules {
	rules := slices.Clone(field.XValidations)
	for _, part := range field.AllOf {
		rules = append(rules, part.XValidations...)
	}
	return rules
}

func typeOf(field schema) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, strings.Trim(string(value.Raw), `"`))
		}
		return code(values...)
	case field.Items != nil && field.MaxItems != nil:
		return fmt.Sprintf("list of up to %d: %s", *field.MaxItems, typeOf(*field.Items.Schema))
	case field.Items != nil:
		return "list: " + typeOf(*field.Items.Schema)
	case field.AdditionalProperties != nil:
		return "map"
	case field.Format == "date-time":
		return "time"
	case slices.ContainsFunc(validations(field), isDurationRule):
		return "duration"
	case field.Minimum != nil && field.Maximum != nil:
		return fmt.Sprintf("%g to %g", *field.Minimum, *field.Maximum)
	case field.Minimum != nil:
		return fmt.Sprintf("%g or more", *field.Minimum)
	}
	return field.Type
}

func rulesOf(field schema) string {
	rules := validations(field)
	if field.Items != nil {
		rules = append(rules, validations(*field.Items.Schema)...)
	}
	var worded string
	for _, rule := range slices.DeleteFunc(rules, isDurationRule) {
		worded += " Rule: " + rule.Message + "."
	}
	return worded
}
