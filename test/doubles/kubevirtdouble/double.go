package kubevirtdouble

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// Double is one namespace of a Host, which mirrors a Fleet. It stands in front of the API server, as a load balancer would, to add the faults.
// Where it can, it has the API server itself refuse the call.
type Double struct {
	Namespace string

	host   *Host
	fleet  *doubles.Fleet
	server *httptest.Server
	token  atomic.Value
	// emptyNamespace and strangersToken are what WrongScope and Forbidden put into a call.
	emptyNamespace string
	strangersToken string

	mirroring sync.Mutex
	mirrored  map[string]doubles.Machine
}

// Start serves a new namespace on loopback.
func (h *Host) Start(fleet *doubles.Fleet) *Double {
	ctx := context.Background()
	d := &Double{host: h, fleet: fleet, Namespace: must(h.NewNamespace(ctx)), emptyNamespace: must(h.NewNamespace(ctx))}
	if err := h.letRead(ctx, d.Namespace, d.emptyNamespace); err != nil {
		panic(err)
	}
	d.strangersToken = must(h.ServiceAccount(ctx, d.Namespace, Stranger)).BearerToken
	d.Rotate()

	apiServer := must(url.Parse(h.Config.Host))
	proxy := &httputil.ReverseProxy{
		Transport: must(rest.TransportFor(rest.AnonymousClientConfig(h.Config))),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(apiServer)
			request.Out.Header.Del("Accept-Encoding")
			d.spoil(request.Out)
		},
		ModifyResponse: backdate,
	}
	d.server = httptest.NewTLSServer(fleet.Intercept(d.guard(proxy)))
	return d
}

// must is for the steps of Start, which has no way to return an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (d *Double) guard(apiServer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.fleet.Fault() == doubles.Throttled {
			w.Header().Set("Retry-After", fmt.Sprint(doubles.ThrottleFor.Seconds()))
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
			return
		}
		if err := d.Mirror(); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		apiServer.ServeHTTP(w, r)
	})
}

// spoil changes a call so that the API server answers it with the fault in force.
func (d *Double) spoil(call *http.Request) {
	fault := d.fleet.Fault()
	// The API server would go on accepting a revoked token for some seconds.
	isRevoked := call.Header.Get("Authorization") != "Bearer "+d.Credentials()[0]
	switch {
	case fault == doubles.Unauthorized || isRevoked:
		call.Header.Set("Authorization", "Bearer revoked")
	case fault == doubles.Forbidden:
		call.Header.Set("Authorization", "Bearer "+d.strangersToken)
	case fault == doubles.WrongScope:
		call.URL.Path = strings.Replace(call.URL.Path, "/"+d.Namespace+"/", "/"+d.emptyNamespace+"/", 1)
	case fault == doubles.FailedPage:
		call.URL.RawQuery = strings.Replace(call.URL.RawQuery, "continue=", "continue=spoilt", 1)
	}
}

// backdate gives each object of a list its machine's time of creation.
func backdate(reply *http.Response) error {
	if reply.StatusCode != http.StatusOK {
		return nil
	}
	defer func(body io.Closer) { _ = body.Close() }(reply.Body)
	var list unstructured.UnstructuredList
	if err := json.NewDecoder(reply.Body).Decode(&list); err != nil {
		return err
	}
	for _, item := range list.Items {
		if err := unstructured.SetNestedField(item.Object, item.GetAnnotations()[createdAnnotation], "metadata", "creationTimestamp"); err != nil {
			return err
		}
	}
	body, err := list.MarshalJSON()
	reply.Body = io.NopCloser(bytes.NewReader(body))
	reply.Header.Del("Content-Length")
	return err
}

// Secret implements doubles.Double.
func (d *Double) Secret() map[string][]byte {
	config := &rest.Config{Host: d.server.URL, BearerToken: d.Credentials()[0]}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.server.Certificate().Raw})
	return map[string][]byte{"kubeconfig": Kubeconfig(config, d.Namespace)}
}

// Credentials implements doubles.Double.
func (d *Double) Credentials() []string { return []string{d.token.Load().(string)} }

// Rotate implements doubles.Double.
func (d *Double) Rotate() {
	d.token.Store(must(d.host.ServiceAccount(context.Background(), d.Namespace, Reader)).BearerToken)
}

// ProviderID implements doubles.Double.
func (*Double) ProviderID(machine doubles.Machine) string { return "kubevirt://" + machine.Name }

// Close implements doubles.Double.
func (d *Double) Close() {
	d.server.CloseClientConnections()
	d.server.Close()
}
