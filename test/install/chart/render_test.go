//go:build helm

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestRendering(t *testing.T) {
	t.Parallel()
	shared := newRelease(t)
	for name, test := range map[string]func(*testing.T, release){
		"lint finds nothing":                       lintFindsNothing,
		"it makes what kustomize makes":            makesWhatKustomizeMakes,
		"bad values are refused by name":           refusesBadValues,
		"each alert links to the runbook":          alertsLinkToTheRunbook,
		"values reach the pod":                     valuesReachThePod,
		"its pods tolerate the operator's taints":  podsTolerateOwnTaints,
		"the manual's and GitOps values are valid": documentedValuesRender,
	} {
		t.Run(name, func(t *testing.T) {
			r := shared
			r.t = t
			test(t, r)
		})
	}
}

func lintFindsNothing(t *testing.T, r release) {
	smoke.Run(t, r.Root, "helm", "lint", "--strict", chart)
}

// valueOfComponent holds, for each component, the chart's setting that does the same.
var valueOfComponent = map[string]string{
	"grafana":                  "grafana.enabled=true",
	"host-network":             "hostNetwork.enabled=true",
	"local-claims":             "localClaims.enabled=true",
	"no-kept-leases":           "keptLeases.enabled=false",
	"no-restore":               "restore.enabled=false",
	"prometheus":               "prometheus.enabled=true",
	"restore":                  "restore.enabled=true",
	"shield":                   "shield.optedOut=true",
	"shield-cloud-controllers": "shield.cloudControllers=true",
	"talos":                    "talos.enabled=true",
}

func makesWhatKustomizeMakes(t *testing.T, r release) {
	all := strings.Fields(smoke.Run(t, r.Root, "ls", "config/components"))
	cases := [][]string{nil, all}
	for _, component := range all {
		cases = append(cases, []string{component})
	}
	for _, components := range cases {
		var settings []string
		for _, component := range components {
			if valueOfComponent[component] == "" {
				t.Fatalf("the chart has no value for the component %s", component)
			}
			settings = append(settings, "--set="+valueOfComponent[component])
		}
		want := manifests.Kustomize(t, r.Cluster, "", components...)
		delete(want, "Namespace/"+r.namespace)
		dropEmptyRoles(want)
		confineLeasesByRole(t, want)
		if diff := cmp.Diff(essence(t, want), essence(t, r.render("", settings...))); diff != "" {
			t.Errorf("with %v (-kustomize +chart):\n%s", components, diff)
		}
	}
}

const rbacGroup = ".rbac.authorization.k8s.io/"

// dropEmptyRoles removes the ClusterRoles that a component has emptied, and their bindings. The chart leaves those out.
func dropEmptyRoles(set manifests.Set) {
	for key, object := range set {
		rules, _, _ := unstructured.NestedSlice(object.Object, "rules")
		if object.GetKind() == "ClusterRole" && len(rules) == 0 {
			delete(set, key)
			delete(set, "ClusterRoleBinding"+rbacGroup+object.GetName())
		}
	}
}

// confineLeasesByRole turns the ClusterRole for Leases and its admission policy into the Role that the chart has in their place.
func confineLeasesByRole(t *testing.T, set manifests.Set) {
	const name = "node-cleanup-kept-leases"
	delete(set, "ValidatingAdmissionPolicy.admissionregistration.k8s.io/"+name)
	delete(set, "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io/"+name)
	role := set["ClusterRole"+rbacGroup+name]
	if role == nil {
		return
	}
	// The last rule is only the admission policy's marker.
	rules, _, _ := unstructured.NestedSlice(role.Object, "rules")
	role.Object["rules"] = rules[:len(rules)-1]
	testbed.Must(t, unstructured.SetNestedField(set["ClusterRoleBinding"+rbacGroup+name].Object, "Role", "roleRef", "kind"))

	for _, kind := range []string{"Role", "RoleBinding"} {
		object := set["Cluster"+kind+rbacGroup+name]
		delete(set, "Cluster"+kind+rbacGroup+name)
		object.SetKind(kind)
		object.SetNamespace(corev1.NamespaceNodeLease)
		set[kind+rbacGroup+name] = object
	}
}

// essence drops each tool's own bookkeeping, and the API server's address, which each takes in its own way.
func essence(t *testing.T, set manifests.Set) map[string]any {
	objects := map[string]any{}
	for key, object := range set {
		object.SetAnnotations(nil)
		if strings.HasPrefix(key, "ValidatingAdmissionPolicy") {
			// kustomize takes these kinds for namespaced. kubectl knows better.
			object.SetNamespace("")
		}
		for _, label := range []string{"instance", "version", "managed-by"} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", "app.kubernetes.io/"+label)
		}
		objects[key] = object.Object
	}
	deployment := set.Deployment(t)
	container := &deployment.Spec.Template.Spec.Containers[0]
	container.Env = slices.DeleteFunc(container.Env, func(env corev1.EnvVar) bool { return strings.HasPrefix(env.Name, "KUBERNETES_SERVICE_") })
	objects["Deployment.apps/node-cleanup"] = deployment
	return objects
}

func refusesBadValues(_ *testing.T, r release) {
	policy := func(fields string) string { return "policies: {a: {sources: [{lease: {}}], " + fields + "}}" }
	for values, cause := range map[string]string{
		"prometheus: {runbookURL: 'https://example.com/#top'}": "runbookURL",
		"replica: 1":              "replica",
		"tolerations: []":         "tolerations",
		"restore: {enable: true}": "enable",
		"image: {tag: 1.10}":      "tag",
		"apiServer: {host: 'https://api.example.com'}":     "host",
		"apiServer: {host: 'localhost:7445'}":              "host",
		"hostNetwork: {enabled: true, metricsPort: 443}":   "metricsPort",
		"hostNetwork: {enabled: true, metricsPort: 18081}": "must differ",
		policy("mode: DryRun"):                             "nodeSelector",
		policy("nodeSelector: {matchLabel: {pool: a}}"):    "matchLabel",
		policy("nodeSelector: {}, mode: automatic"):        "mode",
	} {
		r.expectRefusal(cause, "template", values, chart)
	}
	for _, right := range []string{"restore.enabled", "keptLeases.enabled"} {
		r.expectRefusal(right+"=true", "template", policy("nodeSelector: {}, restore: Automatic"), chart, "--set="+right+"=false")
	}
}

func valuesReachThePod(t *testing.T, r release) {
	digest := "sha256:" + strings.Repeat("a", 64)
	set := r.render(`
image: {repository: registry.example.com/nc, tag: unused, digest: "` + digest + `"}
imagePullSecrets: [{name: pull}]
dryRun: true
apiServer: {host: "::1", port: 7445}
hostNetwork: {enabled: true, metricsPort: 20001, healthPort: 20002}
priorityClassName: system-cluster-critical
serviceAccount: {annotations: {example.com/role: reader}}
podLabels: {example.com/identity: "true", app.kubernetes.io/name: other}
podAnnotations: {example.com/note: "yes"}
extraArgs: [--zap-log-level=debug]
extraEnv: [{name: NO_PROXY, value: localhost}]
extraTolerations: [{key: example.com/system, operator: Exists}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
prometheus: {enabled: true, labels: {release: monitoring}}
policies: {"1": {nodeSelector: {}, sources: [{lease: {}}]}, dropped: null}
`)
	pod, err := yaml.Marshal(set.Deployment(t).Spec.Template)
	testbed.Must(t, err)
	testbed.Contains(t, string(pod),
		"image: registry.example.com/nc@"+digest, "name: pull", "--dry-run", "value: ::1", `value: "7445"`, "=:20001", "=127.0.0.1:20002",
		"priorityClassName: system-cluster-critical", `example.com/identity: "true"`, "app.kubernetes.io/name: node-cleanup", `example.com/note: "yes"`,
		"--zap-log-level=debug", "name: NO_PROXY", "key: example.com/system", "configMap:", "mountPath: /ca")
	for what, holds := range map[string]bool{
		"no PriorityClass of its own":     set["PriorityClass.scheduling.k8s.io/node-cleanup"] == nil,
		"an annotated ServiceAccount":     set["ServiceAccount/node-cleanup"].GetAnnotations()["example.com/role"] == "reader",
		"a labelled ServiceMonitor":       set["ServiceMonitor.monitoring.coreos.com/node-cleanup"].GetLabels()["release"] == "monitoring",
		"a labelled PrometheusRule":       set["PrometheusRule.monitoring.coreos.com/node-cleanup"].GetLabels()["release"] == "monitoring",
		"a policy whose name is a number": set["NodeCleanupPolicy.nodecleanup.dev/1"] != nil,
		"no policy for a null":            set["NodeCleanupPolicy.nodecleanup.dev/dropped"] == nil,
	} {
		if !holds {
			t.Errorf("want %s", what)
		}
	}
}

func alertsLinkToTheRunbook(t *testing.T, r release) {
	const page = "https://git.example.com/ops/-/blob/main/docs/runbook.md?plain=0&a=%20"
	manifests.ExpectRunbookURLs(t, r.render("prometheus: {enabled: true, runbookURL: '"+page+"'}"), page)
	// As with --reuse-values from a release that had no such value.
	manifests.ExpectRunbookURLs(t, r.render("prometheus: {enabled: true, runbookURL: null}"), "docs/runbook.md")
}

func podsTolerateOwnTaints(t *testing.T, r release) {
	for _, values := range []string{
		"",
		"hostNetwork: {enabled: true}",
		"extraTolerations: [{key: example.com/system, operator: Exists}]",
	} {
		set := manifests.Parse(t, r.helm("template", values, chart, "--set=uninstallHook.always=true"))
		manifests.ExpectToleratesOwnTaints(t, set.Deployment(t).Spec.Template.Spec)

		var hook batchv1.Job
		testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(set["Job.batch/node-cleanup-uninstall"].Object, &hook))
		manifests.ExpectToleratesOwnTaints(t, hook.Spec.Template.Spec)
	}
}

func documentedValuesRender(t *testing.T, r release) {
	var documented []string
	for _, block := range manifests.ManualBlocks(t, r.Root) {
		if strings.HasPrefix(block.Text, "# values.yaml") {
			documented = append(documented, block.Text)
		}
	}
	if len(documented) == 0 {
		t.Error("found no values in the manual")
	}
	for _, example := range []struct{ file, key, path string }{
		{"flux.yaml", "HelmRelease.helm.toolkit.fluxcd.io/node-cleanup", "spec.values"},
		{"argocd.yaml", "Application.argoproj.io/node-cleanup", "spec.source.helm.valuesObject"},
	} {
		object := manifests.Parse(t, manifests.Read(t, r.Root, "examples", "gitops", example.file))[example.key]
		values, found, _ := unstructured.NestedMap(object.Object, strings.Split(example.path, ".")...)
		encoded, err := yaml.Marshal(values)
		if !found || err != nil {
			t.Fatalf("%s has no %s: %v", example.file, example.path, err)
		}
		documented = append(documented, string(encoded))
	}
	r.kubectl("apply", "-k", "config/crd")
	r.kubectl("wait", "--for=condition=Established", "crd", "--all")
	for _, values := range documented {
		for _, object := range r.render(values) {
			if object.GetKind() == "NodeCleanupPolicy" {
				testbed.Must(t, r.Client.Create(t.Context(), object, client.DryRunAll))
			}
		}
	}
}
