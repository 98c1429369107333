// Package policyfile reads policies and Secrets from manifests, and accepts the policies that the API server would.
package policyfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const policyKind = "NodeCleanupPolicy"

// Contents is what some manifests hold. The zero value is empty.
type Contents struct {
	// Policies are defaulted and valid.
	Policies []v1alpha1.NodeCleanupPolicy
	Secrets  []*corev1.Secret
	// Others names the kinds that were passed over.
	Others []string

	schema *schema
}

// Read adds the objects of one file: YAML or JSON, with any number of documents or lists.
func (c *Contents) Read(ctx context.Context, file io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err != nil {
		return err
	}
	if len(raw) > largestFile {
		return fmt.Errorf("it is larger than %d MiB", largestFile>>20)
	}
	documents, err := parse(text.Decode(raw))
	if err != nil {
		return err
	}
	for i, document := range documents {
		if err := c.add(ctx, document); err != nil && len(documents) > 1 {
			return fmt.Errorf("document %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Contents) add(ctx context.Context, document any) error {
	object, _ := document.(map[string]any)
	kind, _ := object["kind"].(string)
	version, _ := object["apiVersion"].(string)
	items, isList := document.([]any)
	if strings.HasSuffix(kind, "List") {
		items, isList = object["items"].([]any)
	}
	switch ours := v1alpha1.GroupVersion.String(); {
	case isList:
		for _, item := range items {
			if err := c.add(ctx, item); err != nil {
				return err
			}
		}
	case kind == "":
		return errors.New("it is no Kubernetes object: it has no kind")
	case kind == "Secret":
		return c.addSecret(object)
	case kind == policyKind && version == ours:
		return c.addPolicy(ctx, object)
	case strings.EqualFold(kind, policyKind), strings.HasPrefix(version, v1alpha1.GroupVersion.Group) && kind != "NodeCleanup":
		return fmt.Errorf("it has apiVersion %q and kind %q, where a policy has %q and %q", version, kind, ours, policyKind)
	case !slices.Contains(c.Others, kind):
		c.Others = append(c.Others, kind)
	}
	return nil
}

func (c *Contents) addPolicy(ctx context.Context, object map[string]any) (err error) {
	if c.schema == nil {
		if c.schema, err = newSchema(); err != nil {
			return err
		}
	}
	policy, err := c.schema.admit(ctx, object)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.Policies, func(p v1alpha1.NodeCleanupPolicy) bool { return p.Name == policy.Name }) {
		return fmt.Errorf("two policies are named %s", policy.Name)
	}
	c.Policies = append(c.Policies, *policy)
	return nil
}

func (c *Contents) addSecret(object map[string]any) error {
	secret := &corev1.Secret{}
	// The converter's own error may quote a credential.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object, secret) != nil {
		return errors.New("a Secret's values must be base64 under data, or strings under stringData; put a number in quotes")
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	c.Secrets = append(c.Secrets, secret)
	return nil
}
