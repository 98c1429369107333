package policyfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/config/crd"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// schema is the policy's CRD, with the API server's own code to apply it.
type schema struct {
	structure *structural.Structural
	openAPI   validation.SchemaValidator
	rules     *cel.Validator
}

func newSchema() (*schema, error) {
	definition, err := crd.Policy()
	if err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	s := &schema{}
	if s.structure, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	if s.openAPI, _, err = validation.NewSchemaValidator(&props); err != nil {
		return nil, err
	}
	s.rules = cel.NewValidator(s.structure, true, celconfig.PerCallLimit)
	return s, nil
}

// admit defaults and validates a policy, as a create with strict field validation does.
func (s *schema) admit(ctx context.Context, object map[string]any) (*v1alpha1.NodeCleanupPolicy, error) {
	delete(object, "status")
	given, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, fmt.Errorf("a policy's metadata: %w", err)
	}
	var meta metav1.ObjectMeta
	if given != nil {
		meta = metav1.ObjectMeta{Name: given.Name, Labels: given.Labels, Annotations: given.Annotations}
	}

	var problems []string
	for _, path := range append(unknown, pruning.PruneWithOptions(object, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...) {
		problems = append(problems, "unknown field "+path+s.fieldsBeside(path))
	}
	if len(problems) == 0 {
		defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
		defaulting.Default(object, s.structure)
		for _, problem := range s.validate(ctx, object, &meta) {
			problems = append(problems, problem.Error())
		}
		slices.Sort(problems)
	}
	if len(problems) > 0 {
		return nil, errors.New(strings.TrimSpace("the policy "+text.Clip(meta.Name, 253)) + " is invalid: " + firstProblems(problems))
	}
	policy := &v1alpha1.NodeCleanupPolicy{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object, policy)
	policy.ObjectMeta = meta
	return policy, err
}

func firstProblems(all []string) string {
	var shown []string
	for _, problem := range all[:min(len(all), mostProblems)] {
		shown = append(shown, text.Clip(problem, longestProblem))
	}
	if more := len(all) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, "; ")
}

func (s *schema) validate(ctx context.Context, object map[string]any, meta *metav1.ObjectMeta) field.ErrorList {
	problems := slices.Concat(
		metavalidation.ValidateObjectMeta(meta, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, s.openAPI),
		listtype.ValidateListSetsAndMaps(nil, s.structure, object),
	)
	if len(problems) > 0 {
		// The rules take the types for granted.
		return problems
	}
	problems, _ = s.rules.Validate(ctx, nil, s.structure, object, nil, celconfig.RuntimeCELCostBudget)
	return problems
}

// fieldsBeside lists what may stand in the place of an unknown field.
func (s *schema) fieldsBeside(path string) string {
	parent, steps := *s.structure, strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		name, _, indexed := strings.Cut(step, "[")
		if parent = parent.Properties[name]; indexed && parent.Items != nil {
			parent = *parent.Items
		}
	}
	if len(parent.Properties) == 0 {
		return ""
	}
	return " (the fields there are " + strings.Join(slices.Sorted(maps.Keys(parent.Properties)), ", ") + ")"
}
