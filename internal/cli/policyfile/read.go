// Package policyfile reads policies and Secrets from manifests, and accepts the policies that the API server would.
package policyfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const policyKind = "NodeCleanupPolicy"

// Contents is what some manifests hold. The zero value is empty.
type Contents struct {
	// Policies are defaulted and valid.
	Policies []v1alpha1.NodeCleanupPolicy
	Secrets  []*corev1.Secret
	// Others names the kinds that were skipped.
	Others []string

	schema *schema
}

// Read adds the objects of one file: YAML or JSON, with any number of documents or lists.
func (c *Contents) Read(ctx context.Context, file io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return err
	}
	if len(raw) > maxFileSize {
		return fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	documents, err := parse(text.Decode(raw))
	if err != nil {
		return err
	}
	for i, document := range documents {
		err := c.add(ctx, document)
		if err == nil {
			continue
		}
		if len(documents) > 1 {
			return fmt.Errorf("document %d: %w", i+1, err)
		}
		return err
	}
	return nil
}

// add takes in one object, or each object of a list.
func (c *Contents) add(ctx context.Context, document any) error {
	items, isList := listItems(document)
	if !isList {
		object, _ := document.(map[string]any)
		return c.addObject(ctx, object)
	}
	for _, item := range items {
		if err := c.add(ctx, item); err != nil {
			return err
		}
	}
	return nil
}

// listItems returns the items of a plain array, or of a Kubernetes list such as kubectl get prints.
func listItems(document any) (items []any, isList bool) {
	if items, ok := document.([]any); ok {
		return items, true
	}
	object, _ := document.(map[string]any)
	kind, _ := object["kind"].(string)
	if !strings.HasSuffix(kind, "List") {
		return nil, false
	}
	items, isList = object["items"].([]any)
	return items, isList
}

func (c *Contents) addObject(ctx context.Context, object map[string]any) error {
	kind, _ := object["kind"].(string)
	version, _ := object["apiVersion"].(string)
	policyVersion := v1alpha1.GroupVersion.String()
	switch {
	case kind == "":
		return errors.New("it is no Kubernetes object: it has no kind")
	case kind == "Secret":
		return c.addSecret(object)
	case object["sops"] != nil && (connect.IsEncrypted(kind) || kind == policyKind):
		return errors.New("it is encrypted with SOPS; decrypt the file first, as with sops -d")
	case kind == policyKind && version == policyVersion:
		return c.addPolicy(ctx, object)
	case isMeantAsPolicy(kind, version):
		return fmt.Errorf("it has apiVersion %q and kind %q, where a policy has %q and %q", version, kind, policyVersion, policyKind)
	}
	if !slices.Contains(c.Others, kind) {
		c.Others = append(c.Others, kind)
	}
	return nil
}

// isMeantAsPolicy spots a policy with a typo in its kind or its apiVersion, which would otherwise be skipped in silence.
func isMeantAsPolicy(kind, version string) bool {
	if strings.EqualFold(kind, policyKind) {
		return true
	}
	// The only other kind in our group is the record.
	return strings.HasPrefix(version, v1alpha1.GroupVersion.Group) && kind != "NodeCleanup"
}

func (c *Contents) addPolicy(ctx context.Context, object map[string]any) error {
	if c.schema == nil {
		loaded, err := newSchema()
		if err != nil {
			return err
		}
		c.schema = loaded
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
	encrypted := takeEncrypted(object)
	secret := &corev1.Secret{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, secret); err != nil {
		// The converter's own error may quote a credential.
		return errors.New("a Secret's values must be base64 under data, or strings under stringData; put a number in quotes")
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	maps.Copy(secret.Data, encrypted)
	c.Secrets = append(c.Secrets, secret)
	return nil
}

// takeEncrypted removes the values under data that SOPS has encrypted, which are no base64, and returns them as they are.
// The source that reads one says that it is encrypted, and a Secret that no policy needs does no harm.
func takeEncrypted(secret map[string]any) map[string][]byte {
	encrypted := map[string][]byte{}
	data, _ := secret["data"].(map[string]any)
	for key, value := range data {
		written, _ := value.(string)
		if connect.IsEncrypted(written) {
			encrypted[key] = []byte(written)
			delete(data, key)
		}
	}
	return encrypted
}
