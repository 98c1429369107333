package disaster

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const freeze = "the change freeze forbids this"

// deny has an admission policy refuse those of the operator's requests that pass the test. It returns what lifts that.
func deny(t *testing.T, pool *testbed.Pool, resource, operation, test string) (lift func()) {
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.OperationType(operation)},
		Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}
	probe := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
	}
	named := metav1.ObjectMeta{Name: pool.Name}
	pool.Create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}, {RuleWithOperations: probe}}},
		Validations: []admissionv1.Validation{{
			Message:    freeze,
			Expression: fmt.Sprintf(`!(request.name == %q && request.dryRun || request.userInfo.username.endsWith(":node-cleanup") && %s)`, pool.Name, test),
		}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: pool.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	pool.Create(binding)
	testbed.Eventually(t, func() error {
		if pool.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: pool.Name}}, client.DryRunAll) == nil {
			return errors.New("the admission policy is not in force")
		}
		return nil
	})
	return func() { testbed.Must(t, pool.Client.Delete(t.Context(), binding)) }
}

func TestAWriteThatAdmissionDeniesIsReportedEverywhere(t *testing.T) {
	bed := newPool(t).Bed
	address, err := loopback.FreeAddress()
	testbed.Must(t, err)
	bed.Run(t, "--metrics-bind-address="+address, "--metrics-secure=false")
	for _, test := range []struct {
		write                     v1alpha1.Write
		resource, operation, when string
	}{
		{v1alpha1.WriteDelete, "nodes", "DELETE", "true"},
		{v1alpha1.WriteMarks, "nodes", "UPDATE", "true"},
		{v1alpha1.WriteRecord, "nodecleanups/status", "UPDATE", `object.status.phase == "Draining"`},
		{v1alpha1.WritePolicyStatus, "nodecleanuppolicies/status", "UPDATE", "true"},
	} {
		t.Run(string(test.write), func(t *testing.T) {
			pool := bed.NewPool(t)
			pool.Live("witness")
			lift := deny(t, pool, test.resource, test.operation, test.when)
			dead := pool.Dead("dead")
			pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
			if test.write == v1alpha1.WritePolicyStatus {
				// The event is the policy's, and is found by that name as a Node's would be.
				testbed.Contains(t, (&testbed.Member{Name: pool.Name, Pool: pool}).AwaitEvent("WriteFailed"), freeze)
			} else {
				status := dead.Await("failing", func(s v1alpha1.NodeCleanupStatus) bool { return s.WriteFailure != nil })
				_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonWriteFailed)
				report, err := exec.CommandContext(t.Context(), bed.Binary, "check", "--kubeconfig", bed.Kubeconfig).Output()
				if err == nil || strings.Contains(status.Message, "drained") {
					t.Errorf("check ends with %v, and the record says: %s", err, status.Message)
				}
				for _, said := range []string{status.WriteFailure.Message, ready.Message, dead.AwaitEvent("WriteFailed"), strings.Join(strings.Fields(string(report)), " ")} {
					testbed.Contains(t, said, freeze)
				}
			}
			testbed.AwaitMetric(t, address, fmt.Sprintf("node_cleanup_failing_writes{policy=%q,write=%q} 1", pool.Name, test.write))

			lift()
			dead.AwaitDeleted()
			pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
			testbed.AwaitMetric(t, address, fmt.Sprintf("node_cleanup_failing_writes{policy=%q,write=%q} 0", pool.Name, test.write))
			if events := dead.Events("Uncordoned"); len(events) > 0 {
				t.Error("the drain started over")
			}
		})
	}
}

// failVolumeLists returns the operator's way to the API server through a proxy, which fails lists of volumes while broken is set.
func failVolumeLists(t *testing.T, bed *testbed.Bed, broken *atomic.Bool, message string) *rest.Config {
	target, err := url.Parse(bed.Operator.Host)
	testbed.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bed.Operator.CAData)
	proxy := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     &http.Transport{DialContext: loopback.Dial, TLSClientConfig: &tls.Config{RootCAs: roots}},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() && strings.HasSuffix(r.URL.Path, "/persistentvolumes") {
			http.Error(w, message, http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	config := rest.CopyConfig(bed.Operator)
	config.Host = server.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return config
}

func TestAReadThatKeepsFailingIsReportedEverywhere(t *testing.T) {
	const undecryptable = "the stored volume cannot be decrypted"
	pool := newPool(t)
	address, err := loopback.FreeAddress()
	testbed.Must(t, err)
	var broken atomic.Bool
	broken.Store(true)
	pool.RunAs(t, failVolumeLists(t, pool.Bed, &broken, undecryptable), "--metrics-bind-address="+address, "--metrics-secure=false")
	dead := pool.Dead("dead")
	pool.Apply()

	testbed.Contains(t, dead.AwaitReason(v1alpha1.ReasonReadFailed).Message, undecryptable)
	testbed.Contains(t, dead.AwaitEvent("ReadFailed"), undecryptable)
	testbed.Eventually(t, func() error {
		policy := pool.Policy()
		if err := pool.Client.Get(t.Context(), client.ObjectKeyFromObject(policy), policy); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Status != metav1.ConditionFalse || !strings.Contains(ready.Message, undecryptable) {
			return fmt.Errorf("the policy says %+v", ready)
		}
		return nil
	})
	testbed.AwaitMetric(t, address, fmt.Sprintf(`node_cleanup_failing_writes{policy=%q,write="Read"} 1`, pool.Name))
	dead.ExpectKept()

	broken.Store(false)
	dead.AwaitDeleted()
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	testbed.AwaitMetric(t, address, fmt.Sprintf(`node_cleanup_failing_writes{policy=%q,write="Read"} 0`, pool.Name))
}
