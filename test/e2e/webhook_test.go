package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAnAdmissionWebhookSeesPlansEvictionsAsDryRuns(t *testing.T) {
	pool := newEmptyPool(t)
	var dry, inEarnest atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		if *review.Request.DryRun {
			dry.Add(1)
		} else {
			inEarnest.Add(1)
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	pod := pool.Dead("dead").Pod("broker")
	pool.Create(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "drain.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
		ClientConfig:    registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		MatchConditions: []registrationv1.MatchCondition{{Name: "ours", Expression: fmt.Sprintf("request.name == %q", pod.Name)}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
		}},
	}}})

	policy := fmt.Sprintf("apiVersion: nodecleanup.dev/v1alpha1\nkind: NodeCleanupPolicy\nmetadata: {name: %s}\n"+
		"spec: {nodeSelector: {matchLabels: {pool: %[1]s}}, mode: Automatic, sources: [{lease: {silentFor: 10m}}], limits: {massFailurePercent: 100}}", pool.Name)
	testbed.Eventually(t, func() error {
		plan := exec.CommandContext(t.Context(), bed.Binary, "plan", "-f", "-", "--kubeconfig", bed.Kubeconfig)
		plan.Stdin = strings.NewReader(policy)
		if output, err := plan.CombinedOutput(); dry.Load()+inEarnest.Load() == 0 {
			return fmt.Errorf("the webhook was not called (%w): %s", err, output)
		}
		return nil
	})
	if inEarnest.Load() > 0 {
		t.Errorf("%d evictions looked real", inEarnest.Load())
	}
}
