package check

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestAShieldedNodeOfKarpenterIsAWarning(t *testing.T) {
	karpenter := map[string]string{"karpenter.sh/nodepool": "default"}
	optedOut := map[string]string{v1alpha1.AnnotationOptOut: "true"}
	shielded := kube.Others{Shields: []string{kube.ShieldOptedOut}}
	for name, test := range map[string]struct {
		labels, annotations map[string]string
		others              kube.Others
		want                string
	}{
		"opted out":                {karpenter, optedOut, shielded, "[warning]"},
		"opted out until long ago": {karpenter, map[string]string{v1alpha1.AnnotationOptOutUntil: "2001-01-01"}, shielded, "[warning]"},
		"not opted out":            {karpenter, nil, shielded, "[]"},
		"not Karpenter's":          {nil, optedOut, shielded, "[]"},
		"no shield":                {karpenter, optedOut, kube.Others{}, "[]"},
	} {
		node := nodes.From(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: test.labels, Annotations: test.annotations}})
		if got := results(func(note noter) { noteKarpenter(note, []*nodes.Node{node}, test.others) }); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
