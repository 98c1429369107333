package install

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestTheLocalClaimsComponentGrantsExactlyWhatItIsFor(t *testing.T) {
	t.Parallel()
	object := manifests.Kustomize(t, bed.Cluster, "", "local-claims")["ClusterRole.rbac.authorization.k8s.io/node-cleanup-local-claims"]
	var role rbacv1.ClusterRole
	testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))

	var granted []kube.Right
	for _, rule := range role.Rules {
		if len(rule.APIGroups) != 1 || len(rule.Resources) != 1 {
			t.Fatalf("want one resource in each rule, got %v", rule)
		}
		for _, verb := range rule.Verbs {
			granted = append(granted, kube.Right{Verb: verb, Group: rule.APIGroups[0], Resource: rule.Resources[0]})
		}
	}
	if want := kube.RightsToDeleteClaims(); !slices.Equal(granted, want) {
		t.Errorf("it grants %v, want %v", granted, want)
	}
}

func TestOnlyTheLocalClaimsComponentLetsClaimsBeDeleted(t *testing.T) {
	const renamed = "namespace: elsewhere\nnamePrefix: a-\n"
	user := controlplane.ServiceAccountUser("elsewhere", "a-node-cleanup")
	cluster := smoke.Start(t)

	applyOverlay(t, cluster, renamed)
	testbed.Must(t, cluster.AwaitAllowed(t.Context(), user, kube.Right{Verb: "get", Group: "longhorn.io", Resource: "nodes"}))
	for _, right := range kube.RightsToDeleteClaims() {
		testbed.Must(t, cluster.AwaitDenied(t.Context(), user, right))
	}

	applyOverlay(t, cluster, renamed+"components: [../config/components/local-claims]")
	testbed.Must(t, cluster.AwaitAllowed(t.Context(), user, kube.RightsToDeleteClaims()...))
}
