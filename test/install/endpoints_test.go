package install

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/controller/metrics"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/scrape"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var scraper = &http.Client{
	Timeout:   30 * time.Second,
	Transport: &http.Transport{DialContext: loopback.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
}

func get(t *testing.T, url, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testbed.Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := scraper.Do(request)
	testbed.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.StatusCode, string(content)
}

func tokenOfNewAccount(t *testing.T, pool *testbed.Pool, name string) string {
	t.Helper()
	pool.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: name}})
	config, err := bed.ServiceAccount(t.Context(), controlplane.Namespace, name)
	testbed.Must(t, err)
	return config.BearerToken
}

func TestTheServiceMonitorScrapes(t *testing.T) {
	for _, test := range []struct{ name, overlay, namespace, account string }{
		{"the default", "", controlplane.Namespace, "node-cleanup"},
		{"another namespace and a prefix", "namespace: elsewhere\nnamePrefix: a-\n", "elsewhere", "a-node-cleanup"},
	} {
		t.Run(test.name, func(t *testing.T) {
			cluster := smoke.Start(t)
			scrape.InstallCRDs(t, cluster)
			overlay := test.overlay + "components: [../config/components/prometheus]"
			applyOverlay(t, cluster, overlay)
			scrape.Run(t, cluster, test.namespace, test.account, func() { applyOverlay(t, cluster, overlay) })
		})
	}
}

func TestTheManualsOverlaySetsTheRunbookURL(t *testing.T) {
	t.Parallel()
	for _, block := range manifests.ManualBlocks(t, bed.Root) {
		if strings.Contains(block.Text, "annotations.runbook_url") {
			set := manifests.Overlay(t, bed.Cluster, block.Text)
			manifests.ExpectRunbookURLs(t, set, "https://git.example.com/node-cleanup/docs/runbook.md")
			return
		}
	}
	t.Error("the manual has no such overlay")
}

func TestOperatorServesItsEndpointsWithTheManifestsArgs(t *testing.T) {
	t.Parallel()
	container := manifests.Kustomize(t, bed.Cluster, "").Deployment(t).Spec.Template.Spec.Containers[0]
	addresses := smoke.OperateAs(t, bed.Cluster, bed.Binary, container)
	pool := bed.NewPool(t)
	pool.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "scraper"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "node-cleanup-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: controlplane.Namespace, Name: "scraper"}},
	})
	// The operator would remember a refusal for half a minute.
	testbed.Must(t, bed.AwaitAllowedPath(t.Context(), controlplane.ServiceAccountUser(controlplane.Namespace, "scraper"), "/metrics"))
	authorized, stranger := tokenOfNewAccount(t, pool, "scraper"), tokenOfNewAccount(t, pool, "stranger")
	witness, deleted, held := pool.Live("witness"), pool.Dead("deleted"), pool.Dead("held", testbed.Annotation(v1alpha1.AnnotationOptOut, "true"))
	pool.Apply()
	deleted.AwaitDeleted()
	held.AwaitHeld(v1alpha1.HoldOptedOut)

	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		if status, body := get(t, "http://"+addresses[probe.HTTPGet.Port.StrVal]+probe.HTTPGet.Path, ""); status != http.StatusOK {
			t.Errorf("%s: %d %s", probe.HTTPGet.Path, status, body)
		}
	}

	url := "https://" + addresses["metrics"] + "/metrics"
	for caller, c := range map[string]struct {
		url, token string
		want       int
	}{
		"no token":           {url, "", http.StatusUnauthorized},
		"an unbound token":   {url, stranger, http.StatusForbidden},
		"an unknown token":   {url, "not-a-token", http.StatusInternalServerError}, // As controller-runtime answers it.
		"plain HTTP":         {"http://" + addresses["metrics"] + "/metrics", "", http.StatusBadRequest},
		"the port of probes": {"http://" + addresses["health"] + "/metrics", "", http.StatusNotFound},
	} {
		if status, body := get(t, c.url, c.token); status != c.want || strings.Contains(body, "node_cleanup") {
			t.Errorf("%s: want %d, got %d %.200s", caller, c.want, status, body)
		}
	}

	series := []string{
		"node_cleanup_leading 1",
		fmt.Sprintf(`node_cleanup_holds{hold="OptedOut",policy=%q} 1`, pool.Name),
		fmt.Sprintf(`node_cleanup_deletions_total{evidence="Absent",policy=%q} 1`, pool.Name),
	}
	for _, definition := range metrics.Definitions() {
		series = append(series, "# TYPE "+definition.Name+" "+definition.Type)
	}
	var scraped string
	testbed.Eventually(t, func() error {
		_, scraped = get(t, url, authorized)
		for _, want := range series {
			if !strings.Contains(scraped, want+"\n") {
				return fmt.Errorf("%s is missing from:\n%s", want, scraped)
			}
		}
		return nil
	})
	for line := range strings.Lines(scraped) {
		for _, member := range []*testbed.Member{witness, deleted, held} {
			if strings.Contains(line, member.Name) {
				t.Errorf("a label holds a Node's name: %s", line)
			}
		}
	}
}
