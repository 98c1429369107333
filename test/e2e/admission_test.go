package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// guard is a fail-closed admission webhook for one kind of request.
type guard struct {
	resource  string
	operation registrationv1.OperationType
	// when is a CEL expression that picks one test's requests.
	when string
	// admit may take as long as it likes. If it returns false, the webhook answers as a proxy does whose pod is dead.
	admit func(ctx context.Context, request *admissionv1.AdmissionRequest) bool
}

// install returns once the API server calls the webhook, which it proves with a dry run that creates a ConfigMap.
func (g guard) install(t *testing.T, pool *testbed.Pool) {
	t.Helper()
	var probed atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(t.Context(), cancel)()
		if review.Request.Resource.Resource == "configmaps" {
			probed.Store(true)
		} else if !g.admit(ctx, review.Request) {
			http.Error(w, "no endpoints available", http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		review.Request = nil
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)

	rule := func(operation registrationv1.OperationType, resource string) registrationv1.RuleWithOperations {
		return registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{operation},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	pool.Create(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name:                    "guard.example.com",
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(30)),
		ClientConfig:            registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: authority},
		MatchConditions:         []registrationv1.MatchCondition{{Name: "ours", Expression: fmt.Sprintf("request.name == %q || (%s)", pool.Name, g.when)}},
		Rules:                   []registrationv1.RuleWithOperations{rule(g.operation, g.resource), rule(registrationv1.Create, "configmaps")},
	}}})
	testbed.Eventually(t, func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: pool.Name}}
		err := pool.Client.Create(t.Context(), probe, client.DryRunAll)
		if err == nil && !probed.Load() {
			return errors.New("the webhook is not in force")
		}
		return err
	})
}

func guardEvictions(t *testing.T, member *testbed.Member, admit func(context.Context, *admissionv1.AdmissionRequest) bool) {
	t.Helper()
	when := fmt.Sprintf("request.name.startsWith(%q)", member.Name+"-")
	guard{resource: "pods/eviction", operation: registrationv1.Create, when: when, admit: admit}.install(t, member.Pool)
}

func addPods(member *testbed.Member, count int) []*corev1.Pod {
	var pods []*corev1.Pod
	for i := range count {
		pods = append(pods, member.Pod(fmt.Sprintf("app-%02d", i)))
	}
	return pods
}

func TestSlowEvictionsStopOnceTheNodeIsBack(t *testing.T) {
	pool := newPool(t)
	back, dead := pool.Live("back"), pool.Dead("dead")
	pods := addPods(back, 20)
	var asked atomic.Int32
	secondIsAsked, isBack := make(chan struct{}), make(chan struct{})
	guardEvictions(t, back, func(ctx context.Context, _ *admissionv1.AdmissionRequest) bool {
		time.Sleep(time.Second)
		if asked.Add(1) == 2 {
			close(secondIsAsked)
		}
		if asked.Load() >= 2 {
			select {
			case <-isBack:
			case <-ctx.Done():
			}
		}
		return true
	})
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	back.Destroy()

	testbed.Eventually(t, func() error {
		select {
		case <-secondIsAsked:
			return nil
		default:
			return errors.New("no second eviction was asked for")
		}
	})
	back.SwitchOn()
	close(isBack)
	back.AwaitNoRecord()
	evicted := 0
	for _, pod := range pods {
		if back.Evicted(pod) {
			evicted++
		}
	}
	if evicted > 2 {
		t.Errorf("%d pods were evicted, although the Node was back during the second eviction", evicted)
	}
	dead.AwaitDeleted()
}

func TestTheDrainEndsAlthoughEvictionsHang(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead")
	addPods(dead, 15)
	guardEvictions(t, dead, func(ctx context.Context, _ *admissionv1.AdmissionRequest) bool {
		<-ctx.Done()
		return false
	})
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1s" })
	testbed.Contains(t, strings.Join(dead.AwaitDeleted().LeftBehind, "\n"), "default/"+dead.Name+"-app-00", "no answer", "not asked")
}

func TestAnEvictionThatHangsDoesNotStarveThePodsBehindIt(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead")
	pods := addPods(dead, 3)
	guardEvictions(t, dead, func(ctx context.Context, request *admissionv1.AdmissionRequest) bool {
		if request.Name == pods[0].Name {
			<-ctx.Done()
			return false
		}
		return true
	})
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	testbed.Eventually(t, func() error {
		if !dead.Evicted(pods[1]) || !dead.Evicted(pods[2]) {
			return errors.New("the pods behind the first are still there")
		}
		return nil
	})
	if dead.Evicted(pods[0]) {
		t.Error("the first pod was evicted without the webhook's consent")
	}
}

func TestADeadWebhookOnNodeUpdatesDoesNotKeepTheNode(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("db")
	claim := member.StatefulPod()
	pod := member.Pod("app")
	when := fmt.Sprintf(`request.name == %q && request.userInfo.username.endsWith(":node-cleanup")`, member.Name)
	guard{resource: "nodes", operation: registrationv1.Update, when: when, admit: func(context.Context, *admissionv1.AdmissionRequest) bool {
		return false
	}}.install(t, pool)
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1s" })
	member.Destroy()

	status := member.AwaitDeleted()
	testbed.Contains(t, strings.Join(status.LeftBehind, "\n"), "the cordon", "the out-of-service taint", "guard.example.com", claim)
	if status.WriteFailure != nil || status.Drain.VolumesReleasedAt != nil {
		t.Errorf("the record says %+v and %+v", status.WriteFailure, status.Drain)
	}
	if !member.Evicted(pod) {
		t.Error("the pod was not evicted")
	}
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
}
