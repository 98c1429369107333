package disaster

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// watchBreaker stands between the operator and the API server. It notes each request, and can fail the watches of one resource.
type watchBreaker struct {
	Config *rest.Config

	mu       sync.Mutex
	broken   string
	open     map[string][]context.CancelFunc
	requests []string
	// watches holds the path and the label selector of each watch, by its resource.
	watches map[string][]string
}

func newWatchBreaker(t *testing.T, bed *testbed.Bed) *watchBreaker {
	target, err := url.Parse(bed.Operator.Host)
	testbed.Must(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(bed.Operator))
	testbed.Must(t, err)
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet}

	b := &watchBreaker{open: map[string][]context.CancelFunc{}, watches: map[string][]string{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		if b.admit(request, cancel) {
			proxy.ServeHTTP(w, request.WithContext(ctx))
		} else {
			http.Error(w, "no watches today", http.StatusServiceUnavailable)
		}
	}))
	server.Config.ErrorLog = quiet
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	b.Config = rest.CopyConfig(bed.Operator)
	b.Config.Host = server.URL
	b.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return b
}

func (b *watchBreaker) admit(request *http.Request, cancel context.CancelFunc) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, request.Method+" "+request.URL.Path+" "+request.URL.Query().Get("fieldSelector"))
	if request.URL.Query().Get("watch") != "true" {
		return true
	}
	resource := path.Base(request.URL.Path)
	b.open[resource] = append(b.open[resource], cancel)
	b.watches[resource] = append(b.watches[resource], request.URL.Path+" "+request.URL.Query().Get("labelSelector"))
	return resource != b.broken
}

// watchesOf returns the different watches of a resource that have been asked for.
func (b *watchBreaker) watchesOf(resource string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(b.watches[resource])))
}

// fail ends the watches of a resource and refuses new ones, until it is called with another resource or with none.
func (b *watchBreaker) fail(resource string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.broken = resource
	for _, cancel := range b.open[resource] {
		cancel()
	}
}

// count returns how many requests have had that text in their method, path and field selector.
func (b *watchBreaker) count(part string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for _, request := range b.requests {
		if strings.Contains(request, part) {
			count++
		}
	}
	return count
}

func awaitReadiness(t *testing.T, address string, want int) {
	t.Helper()
	prober := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: loopback.Dial, DisableKeepAlives: true}}
	testbed.Eventually(t, func() error {
		reply, err := prober.Get("http://" + address + "/readyz")
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if reply.StatusCode != want {
			return fmt.Errorf("/readyz answers %d, want %d", reply.StatusCode, want)
		}
		return nil
	})
}

func TestNoNodeIsBurdenedWhileAWatchIsFailing(t *testing.T) {
	bed := newPool(t).Bed
	breaker := newWatchBreaker(t, bed)
	startReplica := func() string {
		address, err := loopback.FreeAddress()
		testbed.Must(t, err)
		bed.RunAs(t, breaker.Config, "--leader-elect", "--health-probe-bind-address="+address)
		return address
	}
	leader := startReplica()
	first := bed.NewPool(t)
	first.Live("witness")
	first.Apply()
	first.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	standby := startReplica()

	for resource, plural := range map[string]string{"nodes": "Nodes", "nodecleanuppolicies": "policies", "nodecleanups": "records", "secrets": "Secrets"} {
		t.Run(plural, func(t *testing.T) {
			pool := bed.NewPool(t)
			pool.Live("witness")
			dead := pool.Dead("dead")
			pool.Fleet.Put(dead.Machine)
			pod := dead.Pod("app")
			pool.Apply()
			dead.AwaitReason(v1alpha1.ReasonMachineRunning)

			breaker.fail(resource)
			defer breaker.fail("")
			awaitReadiness(t, leader, http.StatusInternalServerError)
			awaitReadiness(t, standby, http.StatusOK)
			_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonWatchFailing)
			testbed.Contains(t, ready.Message, "the watch of the "+plural+" is failing")

			pool.Fleet.Remove(dead.Machine.Number)
			// A drain begins by listing the pods, so a second list shows that the first drain was put off.
			testbed.Eventually(t, func() error {
				dead.ExpectKept()
				if lists := breaker.count("/pods spec.nodeName=" + dead.Name); lists < 2 {
					return fmt.Errorf("the pods were listed %d times", lists)
				}
				return nil
			})
			if dead.Evicted(pod) {
				t.Error("the pod was evicted")
			}

			breaker.fail("")
			dead.AwaitDeleted()
			awaitReadiness(t, leader, http.StatusOK)
			pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
		})
	}
}

func TestAFailingWatchOfTheMemoryIsReportedAndKeepsNoNode(t *testing.T) {
	pool := newPool(t)
	breaker := newWatchBreaker(t, pool.Bed)
	breaker.fail("configmaps")
	pool.RunAs(t, breaker.Config)
	dead := pool.Dead("dead")
	pool.Apply()
	_, memory := pool.AwaitCondition(v1alpha1.ConditionMemoryIntact, v1alpha1.ReasonMemoryLost)
	testbed.Contains(t, memory.Message, "the watch of the ConfigMap node-cleanup-refuted is failing")
	dead.AwaitDeleted()

	breaker.fail("")
	pool.AwaitCondition(v1alpha1.ConditionMemoryIntact, v1alpha1.ReasonMemoryIntact)
}

func TestAPauseHoldsThatWasSetWhileTheWatchWasFailing(t *testing.T) {
	paused := newPool(t)
	working := paused.NewPool(t)
	working.Live("witness")
	paused.Apply()
	working.Apply()
	breaker := newWatchBreaker(t, paused.Bed)
	paused.RunAs(t, breaker.Config)
	paused.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)

	breaker.fail("nodecleanuppolicies")
	paused.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonWatchFailing)
	paused.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.AnnotationPaused, "true")
	})
	held, dead := paused.Dead("held"), working.Dead("dead")
	dead.Await("nearly confirmed", func(s v1alpha1.NodeCleanupStatus) bool { return s.Confirmations >= 2 })
	breaker.fail("")
	dead.AwaitDeleted()
	held.AwaitHeld(v1alpha1.HoldDryRun)
}
