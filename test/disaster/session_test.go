package disaster

import (
	"fmt"
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/vspheredouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestNoVCenterSessionIsLeftBehind(t *testing.T) {
	pool := newPool(t).NewPool(t)
	vCenter := vspheredouble.Start(pool.Fleet)
	t.Cleanup(vCenter.Close)
	expectSessions := func(wantLogins, wantLogouts int) {
		t.Helper()
		testbed.Eventually(t, func() error {
			if logins, logouts := vCenter.Sessions(); logins != wantLogins || logouts != wantLogouts {
				return fmt.Errorf("%d logins and %d logouts", logins, logouts)
			}
			return nil
		})
	}
	onVSphere := func(node *corev1.Node, m *doubles.Machine) { node.Spec.ProviderID = vCenter.ProviderID(*m) }
	pool.Live("live", onVSphere)
	destroyed, secret := pool.Live("destroyed", onVSphere), vCenter.Secret()
	pool.SetSecret(pool.Name, secret)
	pool.Apply(func(s *spec) {
		s.Sources = []v1alpha1.Source{{VSphere: &v1alpha1.VSphereSource{Credential: testbed.Credential(pool.Name)}}}
	})
	operator := pool.Run(t)
	destroyed.AwaitIdentified(2)
	destroyed.Destroy()
	destroyed.AwaitDeleted()
	expectSessions(1, 0)

	secret["note"] = []byte("edited")
	pool.SetSecret(pool.Name, secret)
	expectSessions(2, 1)
	testbed.Must(t, operator.Stop())
	expectSessions(2, 2)
	for i, command := range []string{"check", "plan"} {
		output, _ := exec.CommandContext(t.Context(), pool.Binary, command, "--kubeconfig", pool.Kubeconfig).CombinedOutput()
		testbed.Contains(t, string(output), "vsphere")
		expectSessions(3+i, 3+i)
	}
}
