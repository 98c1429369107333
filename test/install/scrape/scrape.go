// Package scrape scrapes the real operator as its installed ServiceMonitor says, however that was installed.
package scrape

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// InstallCRDs lets the cluster store the Prometheus Operator's two kinds.
func InstallCRDs(t *testing.T, cluster *controlplane.Cluster) {
	t.Helper()
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		_, err := cluster.Kubectl(t.Context(), fmt.Sprintf(crd, kind, strings.ToLower(kind)+"s"), "apply", "-f", "-")
		testbed.Must(t, err)
	}
	_, err := cluster.Kubectl(t.Context(), "", "wait", "--for=condition=Established", "crd", "--all")
	testbed.Must(t, err)
}

// serviceMonitor has the only fields that ours may use. Any other, such as bearerTokenFile, could send another credential.
type serviceMonitor struct {
	Selector struct {
		MatchLabels map[string]string `json:"matchLabels"`
	} `json:"selector"`
	Endpoints []endpoint `json:"endpoints"`
}

type endpoint struct {
	Port          string `json:"port"`
	Scheme        string `json:"scheme"`
	Authorization struct {
		Credentials corev1.SecretKeySelector `json:"credentials"`
	} `json:"authorization"`
	TLSConfig struct {
		InsecureSkipVerify bool `json:"insecureSkipVerify"`
	} `json:"tlsConfig"`
}

// prometheus plays Prometheus and its operator.
type prometheus struct {
	*controlplane.Cluster
	t         *testing.T
	namespace string
	endpoint
	// targetPort names the container's port behind the endpoint's.
	targetPort string
}

// Run starts two replicas, and scrapes both. name is that of the ServiceAccount, the Deployment and the ServiceMonitor.
// reinstall applies the same install once more.
func Run(t *testing.T, cluster *controlplane.Cluster, namespace, name string, reinstall func()) {
	p := discover(t, cluster, namespace, name)
	replicas := []string{p.startReplica(name), p.startReplica(name)}
	token := p.awaitScrapes(replicas)

	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	testbed.Must(t, cluster.Client.Create(t.Context(), review))
	if review.Status.Authenticated {
		t.Errorf("the API server takes the scrape's token for %s", review.Status.User.Username)
	}
	for _, wrong := range []string{"", " ", token[1:], token + "A"} {
		if _, err := p.scrape(replicas[0], wrong); err == nil {
			t.Errorf("the token %q opens the metrics", wrong)
		}
	}

	reinstall()
	if string(p.secret().Data[p.Authorization.Credentials.Key]) != token {
		t.Error("an upgrade has changed the token")
	}

	// The manual's way to replace the token.
	_, err := cluster.Kubectl(t.Context(), "", "-n", namespace, "patch", "secret", p.secret().Name, "--type=merge", `--patch={"data": null}`)
	testbed.Must(t, err)
	p.awaitScrapes(replicas)
	for _, replica := range replicas {
		if _, err := p.scrape(replica, token); err == nil {
			t.Error("the old token still opens the metrics")
		}
	}
}

func discover(t *testing.T, cluster *controlplane.Cluster, namespace, name string) *prometheus {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("monitoring.coreos.com/v1")
	object.SetKind("ServiceMonitor")
	testbed.Must(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object))
	var monitor serviceMonitor
	const refuseUnknownFields = true
	testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object["spec"].(map[string]any), &monitor, refuseUnknownFields))

	var services corev1.ServiceList
	testbed.Must(t, cluster.Client.List(t.Context(), &services, client.InNamespace(namespace), client.MatchingLabels(monitor.Selector.MatchLabels)))
	if len(monitor.Endpoints) != 1 || len(services.Items) != 1 {
		t.Fatalf("want one endpoint of one Service, got %d of %d", len(monitor.Endpoints), len(services.Items))
	}
	p := &prometheus{Cluster: cluster, t: t, namespace: namespace, endpoint: monitor.Endpoints[0]}
	ports := services.Items[0].Spec.Ports
	i := slices.IndexFunc(ports, func(port corev1.ServicePort) bool { return port.Name == p.Port })
	if i < 0 {
		t.Fatalf("the Service has no port %s", p.Port)
	}
	p.targetPort = ports[i].TargetPort.StrVal
	return p
}

// startReplica runs the binary with the Deployment's args and account, and returns the address to scrape.
func (p *prometheus) startReplica(name string) string {
	t := p.t
	var deployment appsv1.Deployment
	testbed.Must(t, p.Client.Get(t.Context(), client.ObjectKey{Namespace: p.namespace, Name: name}, &deployment))
	pod := deployment.Spec.Template.Spec
	account, err := p.ServiceAccount(t.Context(), p.namespace, pod.ServiceAccountName)
	testbed.Must(t, err)
	kubeconfig, err := p.WriteKubeconfig("replica", account)
	testbed.Must(t, err)
	binary, err := controlplane.Binary(t.Context())
	testbed.Must(t, err)
	args, addresses := smoke.OnLoopback(t, pod.Containers[0])
	smoke.Operate(t, binary, append(args, "--kubeconfig="+kubeconfig, "--namespace="+p.namespace)...)
	return addresses[p.targetPort]
}

func (p *prometheus) secret() *corev1.Secret {
	secret := &corev1.Secret{}
	testbed.Must(p.t, p.Client.Get(p.t.Context(), client.ObjectKey{Namespace: p.namespace, Name: p.Authorization.Credentials.Name}, secret))
	return secret
}

// awaitScrapes waits until the Secret's token opens the metrics of the leader and of the standby, and returns that token.
func (p *prometheus) awaitScrapes(replicas []string) (token string) {
	testbed.Eventually(p.t, func() error {
		token = string(p.secret().Data[p.Authorization.Credentials.Key])
		var all string
		for _, replica := range replicas {
			metrics, err := p.scrape(replica, token)
			if err != nil {
				return err
			}
			all += metrics
		}
		if strings.Count(all, "node_cleanup_leading 1\n") != 1 {
			return errors.New("want one leader among the replicas")
		}
		return nil
	})
	return token
}

func (p *prometheus) scrape(address, token string) (string, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.Scheme+"://"+address+"/metrics", nil)
	testbed.Must(p.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	scraper := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		DialContext:       loopback.Dial,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: p.TLSConfig.InsecureSkipVerify},
	}}
	reply, err := scraper.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}
