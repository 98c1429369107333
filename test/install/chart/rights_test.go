//go:build helm

package chart

import (
	"os"
	"path/filepath"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/people"
	"nodecleanup.dev/node-cleanup/test/install/rights"
	"nodecleanup.dev/node-cleanup/test/install/scrape"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func (r release) operator() rights.Account {
	r.t.Helper()
	return rights.Of(r.t, r.Cluster, r.namespace, "node-cleanup", controlplane.RightToKeepLeases)
}

func (r release) expectRestoreOfPolicy(want string) {
	r.t.Helper()
	r.expect(want, "get", "ncp", "kept", "-o=jsonpath={.spec.restore}")
}

func TestTheChartConfinesTheOperatorsLeases(t *testing.T) {
	t.Parallel()
	for _, namespace := range []string{controlplane.Namespace, "elsewhere"} {
		t.Run(namespace, func(t *testing.T) {
			r := newRelease(t)
			r.namespace = namespace
			r.helm("install", onePolicy, chart, "--create-namespace")
			r.expectRestoreOfPolicy("Automatic")
			r.operator().ExpectDefaults(t)
		})
	}
}

func TestViewersAndApprovers(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", "", chart, "--create-namespace")
	people.Run(t, r.bed(), r.namespace, "")
}

func TestTheServiceMonitorScrapes(t *testing.T) {
	t.Parallel()
	const values = "prometheus: {enabled: true}"
	r := newRelease(t)
	scrape.InstallCRDs(t, r.Cluster)
	r.helm("install", values, chart, "--create-namespace")
	scrape.Run(t, r.Cluster, r.namespace, "node-cleanup", func() { r.helm("upgrade", values, chart) })
}

func TestValuesWithholdTheRights(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", onePolicy, chart, "--create-namespace")
	bed := r.bed()

	r.helm("upgrade", onePolicy+"restore: {enabled: false}", chart)
	r.expectRestoreOfPolicy("Manual")
	t.Run("restore", func(t *testing.T) { rights.ExpectNoRestores(t, bed) })

	r.helm("upgrade", onePolicy+"keptLeases: {enabled: false}", chart)
	r.expectRestoreOfPolicy("Manual")
	t.Run("keptLeases", func(t *testing.T) { rights.ExpectNoKeptLeases(t, bed) })

	r.helm("upgrade", onePolicy, chart)
	r.expectRestoreOfPolicy("Automatic")
}

// lastChart returns a copy of the chart with the values and the rights of release 0574fda.
func (r release) lastChart() string {
	r.t.Helper()
	dir := filepath.Join(r.t.TempDir(), "node-cleanup")
	testbed.Must(r.t, os.CopyFS(dir, os.DirFS(filepath.Join(r.Root, chart))))
	for _, file := range []string{"values.yaml", "templates/rbac.yaml", "templates/policies.yaml"} {
		testbed.Must(r.t, os.WriteFile(filepath.Join(dir, file), []byte(manifests.Read(r.t, "testdata", "0574fda", file)), 0o644))
	}
	return dir
}

func TestAnUpgradeOfTheLastReleaseGainsTheRights(t *testing.T) {
	t.Parallel()
	const restoring = "restore: {enabled: true}\npolicies: {kept: {nodeSelector: {}, sources: [{lease: {}}], restore: Automatic}}"
	for name, values := range map[string]string{"with restore.enabled": restoring, "without it": onePolicy} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t)
			r.helm("install", values, r.lastChart(), "--create-namespace")
			r.helm("upgrade", values, chart)
			r.operator().ExpectDefaults(t)
		})
	}
}

func TestReusedValuesOfTheLastReleaseStillWithholdRestores(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", onePolicy, r.lastChart(), "--create-namespace")
	r.helm("upgrade", "", chart, "--reuse-values")
	testbed.Must(t, r.AwaitAllowed(t.Context(), controlplane.OperatorUser, controlplane.RightToKeepLeases))
	testbed.Must(t, r.AwaitDenied(t.Context(), controlplane.OperatorUser, controlplane.RightToRestore))
	r.expectRestoreOfPolicy("Manual")
}
