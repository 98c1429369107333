// Package crd embeds the CustomResourceDefinitions, so that a policy can be checked with no API server.
package crd

import (
	_ "embed" // For the files below.
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

var (
	//go:embed bases/nodecleanup.dev_nodecleanuppolicies.yaml
	policy string
	//go:embed bases/nodecleanup.dev_nodecleanups.yaml
	record string
)

// Policy returns the definition of NodeCleanupPolicy.
func Policy() (*apiextensionsv1.CustomResourceDefinition, error) { return parse(policy) }

// Record returns the definition of NodeCleanup.
func Record() (*apiextensionsv1.CustomResourceDefinition, error) { return parse(record) }

func parse(manifest string) (*apiextensionsv1.CustomResourceDefinition, error) {
	definition := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.Unmarshal([]byte(manifest), definition); err != nil {
		return nil, fmt.Errorf("reading the embedded CRD: %w", err)
	}
	return definition, nil
}
