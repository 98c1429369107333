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

// These are arguments of the API server's code.
const (
	// isResourceRoot says that a schema describes a whole object, with apiVersion, kind and metadata.
	isResourceRoot = true
	// isNamespaced is false, as a policy belongs to the whole cluster.
	isNamespaced = false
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
	published := definition.Spec.Versions[0].Schema.OpenAPIV3Schema
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(published, &props, nil); err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil, err
	}
	rules := cel.NewValidator(structure, isResourceRoot, celconfig.PerCallLimit)
	return &schema{structure: structure, openAPI: openAPI, rules: rules}, nil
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

	pruned := pruning.PruneWithOptions(object, s.structure, isResourceRoot, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	unknown = append(unknown, pruned...)
	if len(unknown) > 0 {
		return nil, invalidPolicy(meta.Name, s.describeUnknownFields(unknown))
	}

	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	defaulting.Default(object, s.structure)
	var problems []string
	for _, problem := range s.validate(ctx, object, &meta) {
		problems = append(problems, problem.Error())
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		return nil, invalidPolicy(meta.Name, problems)
	}

	policy := &v1alpha1.NodeCleanupPolicy{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object, policy)
	policy.ObjectMeta = meta
	return policy, err
}

func invalidPolicy(name string, problems []string) error {
	// The name may itself be the problem: too long, or missing.
	subject := strings.TrimSpace("the policy " + text.Clip(name, 253))
	return errors.New(subject + " is invalid: " + firstProblems(problems))
}

func firstProblems(all []string) string {
	var shown []string
	for _, problem := range all[:min(len(all), maxProblems)] {
		shown = append(shown, text.Clip(problem, maxProblemLength))
	}
	if more := len(all) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, "; ")
}

func (s *schema) validate(ctx context.Context, object map[string]any, meta *metav1.ObjectMeta) field.ErrorList {
	problems := slices.Concat(
		metavalidation.ValidateObjectMeta(meta, isNamespaced, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, s.openAPI),
		listtype.ValidateListSetsAndMaps(nil, s.structure, object),
	)
	if len(problems) > 0 {
		// The CEL rules assume that each field has the right type.
		return problems
	}
	problems, _ = s.rules.Validate(ctx, nil, s.structure, object, nil, celconfig.RuntimeCELCostBudget)
	return problems
}

func (s *schema) describeUnknownFields(paths []string) []string {
	var problems []string
	for _, path := range paths {
		problems = append(problems, "unknown field "+path+s.fieldsBeside(path))
	}
	return problems
}

// fieldsBeside lists what may stand in the place of an unknown field.
func (s *schema) fieldsBeside(path string) string {
	steps := strings.Split(path, ".")
	parent := *s.structure
	for _, step := range steps[:len(steps)-1] {
		name, _, indexed := strings.Cut(step, "[")
		parent = parent.Properties[name]
		if indexed && parent.Items != nil {
			parent = *parent.Items
		}
	}
	if len(parent.Properties) == 0 {
		return ""
	}
	fields := slices.Sorted(maps.Keys(parent.Properties))
	return " (the fields there are " + strings.Join(fields, ", ") + ")"
}
