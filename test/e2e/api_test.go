package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestRefusedPolicyNamesTheFieldAndAValidValue(t *testing.T) {
	t.Parallel()
	const valid = "nodeSelector: {}, sources: [{lease: {}}]"
	for fields, want := range map[string][]string{
		valid + ", notReadyFor: 7d":                                                          {"spec.notReadyFor", "168h"},
		valid + ", graceWindow: 5 m":                                                         {"spec.graceWindow", "5m"},
		valid + ", graceWindow: 0s":                                                          {"spec.graceWindow", "from 1s"},
		valid + ", graceWindow: '-5m'":                                                       {"spec.graceWindow", "from 1s"},
		valid + ", graceWindow: ''":                                                          {"spec.graceWindow", "5m"},
		valid + ", graceWindow: 99999999999999h":                                             {"spec.graceWindow", "87600h"},
		valid + ", drain: {timeout: 500ms}":                                                  {"spec.drain.timeout", "90s"},
		valid + ", keepRecordsFor: 59m":                                                      {"spec.keepRecordsFor", "at least 1h"},
		valid + ", fastTrack: {notReadyFor: 5s}":                                             {"spec.fastTrack", "needs both notReadyFor and graceWindow"},
		valid + ", fastTrack: {}":                                                            {"spec.fastTrack", "needs both"},
		valid + ", fastTrack: {notReadyFor: 6m, graceWindow: 20s}":                           {"spec.fastTrack.notReadyFor", "slower than the policy's own notReadyFor"},
		valid + ", graceWindow: 10s, fastTrack: {notReadyFor: 5s, graceWindow: 20s}":         {"spec.fastTrack.graceWindow", "slower than the policy's own graceWindow"},
		valid + ", fastTrack: {notReadyFor: soon, graceWindow: 20s}":                         {"spec.fastTrack.notReadyFor", "such as 90s"},
		valid + ", controlPlane: Failover":                                                   {"spec.controlPlane", `"Keep", "Delete"`},
		valid + ", confirmations: 1":                                                         {"spec.confirmations", "greater than or equal to 2"},
		valid + ", mode: automatic":                                                          {"spec.mode", `"Automatic"`},
		valid + ", limits: {massFailurePercent: 101}":                                        {"spec.limits.massFailurePercent", "100"},
		"sources: [{lease: {}}]":                                                             {"spec.nodeSelector", "Required"},
		"nodeSelector: {}, sources: []":                                                      {"spec.sources", "at least 1"},
		"nodeSelector: {}, sources: [{}]":                                                    {"spec.sources[0]", "exactly one of aws"},
		"nodeSelector: {}, sources: [{aws: {}, gce: {}}]":                                    {"spec.sources[0]", "exactly one of aws"},
		"nodeSelector: {}, sources: [{lease: {}}, {lease: {}}]":                              {"spec.sources", "only once"},
		"nodeSelector: {}, sources: [{hcloud: {}}]":                                          {"spec.sources[0].hcloud", "secretRef: {name: hcloud}"},
		"nodeSelector: {}, sources: [{talos: {}, matchBy: [Name]}]":                          {"spec.sources[0]", "leave it out"},
		"nodeSelector: {}, sources: [{aws: {}, matchBy: [name]}]":                            {"spec.sources[0].matchBy[0]", `"Name"`},
		"nodeSelector: {matchLabels: {pool: a b}}, sources: [{lease: {}}]":                   {"spec.nodeSelector.matchLabels", "such as workers"},
		"nodeSelector: {matchLabels: {a b: c}}, sources: [{lease: {}}]":                      {"spec.nodeSelector.matchLabels", "such as pool"},
		"nodeSelector: {matchExpressions: [{key: a, operator: In}]}, sources: [{lease: {}}]": {"spec.nodeSelector.matchExpressions[0]", "values is required"},
	} {
		object := &unstructured.Unstructured{}
		testbed.Must(t, yaml.Unmarshal([]byte("{apiVersion: nodecleanup.dev/v1alpha1, kind: NodeCleanupPolicy, metadata: {name: refused}, spec: {"+fields+"}}"), object))
		if err := bed.Client.Create(t.Context(), object, client.DryRunAll); err == nil {
			t.Errorf("admitted: %s", fields)
		} else {
			testbed.Contains(t, err.Error(), want...)
		}
	}
}

func TestDefaultsInGoAreTheAPIServers(t *testing.T) {
	t.Parallel()
	for _, source := range []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}, {Talos: &v1alpha1.TalosSource{}}} {
		policy := &v1alpha1.NodeCleanupPolicy{Spec: spec{Sources: []v1alpha1.Source{source}}}
		policy.Name = "defaults"
		want := policy.Spec.DeepCopy()
		want.Default()
		testbed.Must(t, bed.Client.Create(t.Context(), policy, client.DryRunAll))
		if diff := cmp.Diff(*want, policy.Spec); diff != "" {
			t.Error(diff)
		}
	}
}

func TestKubectlExplainsTheFields(t *testing.T) {
	t.Parallel()
	output, err := bed.Kubectl(t.Context(), "", "explain", "ncp.spec.confirmations")
	testbed.Must(t, err)
	testbed.Contains(t, output, "Gone verdicts in a row")
}
