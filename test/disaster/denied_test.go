package disaster

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	meta := metav1.ObjectMeta{Name: pool.Name}
	pool.Create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}, {RuleWithOperations: probe}}},
		Validations: []admissionv1.Validation{{
			Message:    freeze,
			Expression: fmt.Sprintf(`!(request.name == %q && request.dryRun || request.userInfo.username.endsWith(":node-cleanup") && %s)`, pool.Name, test),
		}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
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
			pool.Apply()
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
			awaitMetric(t, address, fmt.Sprintf("node_cleanup_failing_writes{policy=%q,write=%q} 1", pool.Name, test.write))

			lift()
			dead.AwaitDeleted()
			pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
			awaitMetric(t, address, fmt.Sprintf("node_cleanup_failing_writes{policy=%q,write=%q} 0", pool.Name, test.write))
			if events := dead.Events("Uncordoned"); len(events) > 0 {
				t.Error("the drain started over")
			}
		})
	}
}

func awaitMetric(t *testing.T, address, sample string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		reply, err := (&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: loopback.Dial, DisableKeepAlives: true}}).Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if body, _ := io.ReadAll(reply.Body); !strings.Contains(string(body), sample+"\n") {
			return fmt.Errorf("the metrics lack %s", sample)
		}
		return nil
	})
}
