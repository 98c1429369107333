package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/people"
	"nodecleanup.dev/node-cleanup/test/install/rights"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const withRestoreComponent = "components: [../config/components/restore]"

func kubectl(t *testing.T, cluster *controlplane.Cluster, args ...string) string {
	t.Helper()
	output, err := cluster.Kubectl(t.Context(), "", args...)
	testbed.Must(t, err)
	return output
}

// applyOverlay applies config/default with those further lines in its kustomization.
func applyOverlay(t *testing.T, cluster *controlplane.Cluster, lines string) {
	t.Helper()
	kubectl(t, cluster, "apply", "-k", manifests.WriteOverlay(t, cluster, "resources: [../config/default]\n"+lines))
	kubectl(t, cluster, "wait", "--for=condition=Established", "crd", "--all")
}

// ownBed returns an install that the test may change.
func ownBed(t *testing.T, options controlplane.Options) *testbed.Bed {
	t.Helper()
	options.NoControllerManager = true
	own, err := testbed.Start(t.Context(), options)
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, own.Stop()) })
	return own
}

func TestEveryOverlayConfinesTheOperatorsLeases(t *testing.T) {
	for _, test := range []struct{ name, overlay, namespace, account string }{
		{"the default", "", controlplane.Namespace, "node-cleanup"},
		{"another namespace", "namespace: elsewhere\n" + withRestoreComponent, "elsewhere", "node-cleanup"},
		{"a prefix and a suffix in kube-system", "namespace: kube-system\nnamePrefix: a-\nnameSuffix: -z", "kube-system", "a-node-cleanup-z"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := smoke.Start(t)
			applyOverlay(t, cluster, test.overlay)
			// Before the role is in force, a refusal would say nothing about the admission policy.
			rights.Of(t, cluster, test.namespace, test.account, controlplane.RightToKeepLeases).ExpectDefaults(t)
		})
	}
}

func TestViewersAndApprovers(t *testing.T) {
	t.Run("the default", func(t *testing.T) {
		people.Run(t, ownBed(t, controlplane.Options{}), controlplane.Namespace, "")
	})
	t.Run("another namespace and a prefix", func(t *testing.T) {
		cluster := smoke.Start(t)
		applyOverlay(t, cluster, "namespace: elsewhere\nnamePrefix: a-")
		// The pools of the test bed keep their Secrets there.
		kubectl(t, cluster, "create", "namespace", controlplane.Namespace)
		testbed.Must(t, cluster.AwaitAllowed(t.Context(), controlplane.ServiceAccountUser("elsewhere", "a-node-cleanup"), controlplane.RightToKeepLeases))
		operator, err := cluster.ServiceAccount(t.Context(), "elsewhere", "a-node-cleanup")
		testbed.Must(t, err)
		people.Run(t, &testbed.Bed{Cluster: cluster, Binary: bed.Binary, Operator: operator}, "elsewhere", "a-")
	})
}

func TestOnlyOurOwnKindsAreAddedToKubernetessRoles(t *testing.T) {
	t.Parallel()
	var added []string
	for _, object := range manifests.Kustomize(t, bed.Cluster, "") {
		for label := range object.GetLabels() {
			if strings.Contains(label, "aggregate-to") {
				added = append(added, fmt.Sprint(label, " ", object.Object["rules"]))
			}
		}
	}
	want := "rbac.authorization.k8s.io/aggregate-to-view [map[apiGroups:[nodecleanup.dev] resources:[nodecleanuppolicies nodecleanups] verbs:[get list watch]]]"
	if !slices.Equal(added, []string{want}) {
		t.Errorf("got %q", added)
	}
}

func TestTheAdmissionPolicyLeavesOthersAlone(t *testing.T) {
	own := ownBed(t, controlplane.Options{})
	rights.Of(t, own.Cluster, controlplane.Namespace, "node-cleanup").AwaitConfined(t)
	// With no right to update, an account would be refused if the policy took it for the operator.
	kubectl(t, own.Cluster, "create", "clusterrole", "lease-writer", "--verb=create,patch,delete", "--resource=leases")
	kubectl(t, own.Cluster, "create", "clusterrole", "lease-owner", "--verb=*", "--resource=leases")

	for _, test := range []struct{ namespace, account, role string }{
		{metav1.NamespaceSystem, "some-controller", "lease-writer"},
		{metav1.NamespaceSystem, "local-storage-admin-node-cleanup", "lease-writer"},
		{metav1.NamespaceDefault, "node-cleanup", "lease-writer"},
		{controlplane.Namespace, "neighbour", "lease-writer"},
		{controlplane.Namespace, "wildcard", "lease-owner"},
		{controlplane.Namespace, "deployer", "cluster-admin"},
	} {
		t.Run(test.account, func(t *testing.T) {
			kubectl(t, own.Cluster, "-n", test.namespace, "create", "serviceaccount", test.account)
			kubectl(t, own.Cluster, "create", "clusterrolebinding", "test-"+test.account, "--clusterrole="+test.role,
				"--serviceaccount="+test.namespace+":"+test.account)
			rights.Of(t, own.Cluster, test.namespace, test.account).ExpectWritesLease(t, metav1.NamespaceSystem, test.account)
		})
	}
}

func TestComponentsWithholdTheRights(t *testing.T) {
	own := ownBed(t, controlplane.Options{})
	t.Run("no-restore", func(t *testing.T) {
		applyOverlay(t, own.Cluster, "components: [../config/components/no-restore]")
		rights.ExpectNoRestores(t, own)
	})
	t.Run("no-kept-leases", func(t *testing.T) {
		applyOverlay(t, own.Cluster, "components: [../config/components/no-kept-leases]")
		rights.ExpectNoKeptLeases(t, own)
	})
	t.Run("the restore component and its file each give the right back", func(t *testing.T) {
		testbed.Must(t, own.WithdrawRestores(t.Context()))
		applyOverlay(t, own.Cluster, "components: [../config/components/no-restore, ../config/components/restore]")
		testbed.Must(t, own.AwaitAllowed(t.Context(), controlplane.OperatorUser, controlplane.RightToRestore))

		testbed.Must(t, own.WithdrawRestores(t.Context()))
		kubectl(t, own.Cluster, "apply", "-f", "config/components/restore/rbac.yaml")
		testbed.Must(t, own.AwaitAllowed(t.Context(), controlplane.OperatorUser, controlplane.RightToRestore))
	})
}

func TestAnUpgradeOfTheLastReleaseWithItsRestoreComponent(t *testing.T) {
	cluster := smoke.Start(t)
	kubectl(t, cluster, "apply", "-f", "test/install/testdata/0574fda.yaml")
	applyOverlay(t, cluster, withRestoreComponent)
	kubectl(t, cluster, "apply", "-f", "config/components/restore/rbac.yaml")
	rights.Of(t, cluster, controlplane.Namespace, "node-cleanup", controlplane.RightToKeepLeases).ExpectDefaults(t)

	// No object of the last release may be left behind that still grants the right.
	applyOverlay(t, cluster, "components: [../config/components/no-restore]")
	testbed.Must(t, cluster.AwaitDenied(t.Context(), controlplane.OperatorUser, controlplane.RightToRestore))
}

func TestALeaseIsKeptInAClusterThatGuardsOwnerReferences(t *testing.T) {
	own := ownBed(t, controlplane.Options{APIServerFlags: map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"}})
	own.Run(t)
	pool := own.NewPool(t)
	pool.Live("witness")
	presumed := pool.Dead("presumed")
	pool.Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: presumed.Name}})
	pool.Apply(func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}}
	})
	presumed.AwaitDeleted()

	lease, err := own.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), presumed.Name, metav1.GetOptions{})
	testbed.Must(t, err)
	isRecord := func(owner metav1.OwnerReference) bool { return owner.Name == presumed.RecordName() }
	if !slices.ContainsFunc(lease.OwnerReferences, isRecord) {
		t.Errorf("the Lease's owners are %v, want the record among them", lease.OwnerReferences)
	}
}
