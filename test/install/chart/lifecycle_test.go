//go:build helm

package chart

import (
	"fmt"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/shield"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const (
	twoPolicies = `
policies:
  kept: {nodeSelector: {matchLabels: {pool: kept}}, sources: [{lease: {}}], mode: Automatic}
  dropped: {nodeSelector: {matchLabels: {pool: dropped}}, sources: [{lease: {}}], mode: Automatic}
`
	onePolicy = `
policies:
  kept: {nodeSelector: {matchLabels: {pool: kept}}, sources: [{lease: {}}], confirmations: 4}
`
)

func TestInstallUpgradeUninstallAndInstallAgain(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", twoPolicies, chart, "--create-namespace")
	r.expect("dropped kept", "get", "ncp", "-o=jsonpath={.items[*].metadata.name}")
	r.kubectl("annotate", "ncp", "kept", "nodecleanup.dev/paused=true")
	uid := r.kubectl("get", "ncp", "kept", "-o=jsonpath={.metadata.uid}")

	t.Run("the operator works with the chart's rights and args", func(t *testing.T) {
		binary, err := controlplane.Binary(t.Context())
		testbed.Must(t, err)
		deployment := manifests.Parse(t, r.kubectl("-n", r.namespace, "get", "deployment", "node-cleanup", "-o=yaml")).Deployment(t)
		smoke.OperateAs(t, r.Cluster, binary, deployment.Spec.Template.Spec.Containers[0])
		smoke.CleansUp(t, r.Cluster)
	})
	const deletedNodes = `-o=jsonpath={.items[?(@.status.phase=="Deleted")].spec.nodeName}`
	record, _, _ := strings.Cut(r.kubectl("get", "nc", deletedNodes), " ")
	testbed.Contains(t, record, "destroyed")

	r.helm("upgrade", onePolicy, r.nextChart("Upgraded"))
	r.expectColumn("Upgraded")
	// The same object, still paused. The mode that left the values is back at its default, and the policy that left is gone.
	r.expect(uid+" true DryRun 4", "get", "ncp", `-o=jsonpath={range .items[*]}{.metadata.uid} {.metadata.annotations.nodecleanup\.dev/paused} {.spec.mode} {.spec.confirmations}{end}`)

	r.helm("rollback", "")
	r.expect("Automatic Automatic", "get", "ncp", "-o=jsonpath={.items[*].spec.mode}")

	r.helm("uninstall", "", "--no-hooks")
	r.expect("", "-n", r.namespace, "get", "ncp,deployment,service,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding,priorityclass", "-l=app.kubernetes.io/name=node-cleanup", "-o=name")
	testbed.Contains(t, r.kubectl("get", "nc", deletedNodes), record)

	r.helm("install", onePolicy, r.nextChart("Reinstalled"))
	r.expectColumn("Reinstalled")
	r.helm("upgrade", onePolicy+"crds: {upgrade: false}", chart)
	r.expectColumn("Reinstalled")
	testbed.Contains(t, r.kubectl("get", "nc", deletedNodes), record)
}

func TestTheShields(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", "", chart, "--create-namespace")
	shield.Run(t, r.bed(), func(cloudControllers bool) {
		r.helm("upgrade", fmt.Sprintf("shield: {optedOut: true, cloudControllers: %t, extraUsers: [%q]}", cloudControllers, shield.ExtraUser), chart)
	})
}

func TestExplainsWayOutOfDryRunSurvivesTheNextUpgrade(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	const values = "policies: {a.b: {nodeSelector: {}, sources: [{lease: {silentFor: 1s}}], notReadyFor: 1s, graceWindow: 1s, mode: %s}}"
	r.helm("install", fmt.Sprintf(values, "DryRun"), chart, "--create-namespace")
	bed := r.bed()
	bed.Run(t)
	pool := bed.NewPool(t)
	pool.Live("witness")
	dead := pool.Dead("dead")
	dead.AwaitHeld(v1alpha1.HoldDryRun)
	_, command, _ := strings.Cut(r.shell(r.Root, "kubectl node-cleanup explain "+dead.Name), "run: helm ")
	r.shell(r.Root, "helm "+command)
	dead.AwaitDeleted()
	r.helm("upgrade", fmt.Sprintf(values, "Manual"), chart)
}

func TestAnotherReleaseTakesTheCRDsOverOnceTheyChange(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.name, r.namespace = "tidy", "kube-system"
	testbed.Contains(t, r.helm("install", twoPolicies, chart), "--take-ownership")
	r.helm("upgrade", onePolicy, chart)
	r.expect("kept", "get", "ncp", "-o=jsonpath={.items[*].metadata.name}")

	next := r.nextChart("Upgraded")
	r.expectRefusal("ownership", "upgrade", onePolicy, next)
	r.helm("upgrade", onePolicy, next, "--take-ownership")
	r.expectColumn("Upgraded")
	r.helm("upgrade", onePolicy, r.nextChart("Again"))
	r.expectColumn("Again")
	r.helm("uninstall", "", "--no-hooks")
	r.expectColumn("Again")
}

func TestHostNetworkIsRefusedUntilTheNamespaceAdmitsIt(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	const values = "hostNetwork: {enabled: true}"
	r.kubectl("create", "namespace", r.namespace)
	r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.helm("install", "", chart)
	r.expectRefusal("enforce=privileged", "upgrade", values, chart)
	r.kubectl("label", "--overwrite", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=privileged")
	r.helm("upgrade", values, chart)
	r.expect("true 18443 18081", "-n", r.namespace, "get", "deployment", "node-cleanup",
		"-o=jsonpath={.spec.template.spec.hostNetwork} {.spec.template.spec.containers[0].ports[*].containerPort}")
}
