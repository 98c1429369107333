package install

import (
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const policyKind = "NodeCleanupPolicy"

func admit(t *testing.T, object client.Object) error {
	t.Helper()
	return bed.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
}

func TestEverySampleIsAcceptedAndDeletesNothing(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob(filepath.Join(bed.Root, "config", "samples", "*.yaml"))
	if err != nil || len(samples) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, sample := range samples {
		for key, policy := range manifests.Parse(t, manifests.Read(t, sample)) {
			if err := admit(t, policy); err != nil {
				t.Errorf("%s: %v", sample, err)
			} else if mode, _, _ := unstructured.NestedString(policy.Object, "spec", "mode"); mode != string(v1alpha1.ModeDryRun) {
				t.Errorf("%s: %s has the mode %q, and a sample must be safe to apply", sample, key, mode)
			}
		}
	}
}

func TestEveryPolicyInTheManualIsAccepted(t *testing.T) {
	t.Parallel()
	mentionsPolicy := regexp.MustCompile(`kind: ` + policyKind + `|(?m)^(spec|sources):|^- \w+:.*secretRef`)
	checked := 0
	for _, block := range manifests.ManualBlocks(t, bed.Root) {
		if !mentionsPolicy.MatchString(block.Text) {
			continue
		}
		if strings.HasPrefix(block.Text, "- ") {
			block.Text = "sources:\n" + block.Text
		}
		for _, object := range manifests.Parse(t, block.Text) {
			if object.GetKind() == "" {
				object = completed(object.Object)
			}
			if object.GetKind() != policyKind {
				continue
			}
			checked++
			if err := admit(t, object); err != nil {
				t.Errorf("%s: %v\n%s", block.Page, err, block.Text)
			}
		}
	}
	if checked == 0 {
		t.Error("found no policy in the manual")
	}
	t.Logf("checked %d policies", checked)
}

func TestMisspeltFieldWouldBeCaught(t *testing.T) {
	t.Parallel()
	testbed.Must(t, admit(t, completed(map[string]any{"graceWindow": "5m"})))
	if err := admit(t, completed(map[string]any{"graceWindw": "5m"})); err == nil || !strings.Contains(err.Error(), "graceWindw") {
		t.Errorf("got %v", err)
	}
}

// completed makes a whole policy of a part of one.
func completed(part map[string]any) *unstructured.Unstructured {
	if inner, ok := part["spec"].(map[string]any); ok {
		part = inner
	}
	spec := map[string]any{"nodeSelector": map[string]any{}, "sources": []any{map[string]any{"talos": map[string]any{}}}}
	maps.Copy(spec, part)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": policyKind, "metadata": map[string]any{"name": "part"}, "spec": spec,
	}}
}
