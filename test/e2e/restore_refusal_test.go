package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// afterRefusal runs a function between the API server's Forbidden and the client's seeing it.
type afterRefusal struct {
	next http.RoundTripper
	run  func()
}

func (a afterRefusal) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		a.run()
	}
	return response, err
}

// grantOnNodes lets the user of the pool's name do that to Nodes.
func grantOnNodes(t *testing.T, pool *testbed.Pool, verb string) {
	meta := metav1.ObjectMeta{Name: pool.Name + "-" + verb}
	pool.Create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{verb}}}})
	pool.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: pool.Name}},
	})
	testbed.Must(t, bed.AwaitAllowed(t.Context(), pool.Name, controlplane.Right{Verb: verb, Resource: "nodes"}))
}

func TestARightGrantedJustAfterARefusedRestoreDoesNotMakeItAFailedWrite(t *testing.T) {
	pool := newEmptyPool(t)
	grantOnNodes(t, pool, "list")
	config := rest.CopyConfig(bed.Config)
	config.Impersonate.UserName = pool.Name
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return afterRefusal{next: next, run: func() { grantOnNodes(t, pool, "create") }}
	})
	connection, err := kube.Connect(config)
	testbed.Must(t, err)

	_, err = connection.Restore(t.Context(), pool.Draft("deleted").Node)
	if !lifecycle.IsRefusal(err) {
		t.Fatalf("want a refusal for want of the right, got: %v", err)
	}
	testbed.Contains(t, err.Error(), "creating Nodes is not allowed")
}

func TestARestoreThatAdmissionForbidsFailsInThePolicysOwnWords(t *testing.T) {
	const freeze = "the change freeze forbids this"
	pool := newEmptyPool(t)
	node := pool.Draft("deleted").Node
	meta := metav1.ObjectMeta{Name: pool.Name}
	createNodes := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{corev1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
	}
	pool.Create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: createNodes}}},
		Validations:      []admissionv1.Validation{{Expression: fmt.Sprintf("request.name != %q", node.Name), Message: freeze, Reason: new(metav1.StatusReasonForbidden)}},
	}})
	pool.Create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: pool.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	testbed.Eventually(t, func() error {
		outcome := fmt.Sprint(bed.Client.Create(t.Context(), node.DeepCopy(), client.DryRunAll))
		if !strings.Contains(outcome, freeze) {
			return fmt.Errorf("the admission policy is not in force: %s", outcome)
		}
		return nil
	})
	connection, err := kube.Connect(bed.Config)
	testbed.Must(t, err)

	_, err = connection.Restore(t.Context(), node)
	if err == nil || lifecycle.IsRefusal(err) {
		t.Fatalf("want a failed write, got: %v", err)
	}
	testbed.Contains(t, err.Error(), freeze)
}
