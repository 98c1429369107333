package disaster

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// These share one cluster, one after the other, since starting one costs more than they do.
func TestRestarts(t *testing.T) {
	bed := newPool(t).Bed
	for name, test := range map[string]func(*testing.T, *testbed.Pool){
		"a new leader finishes the drain":                 testLeaderChange,
		"the rate limit is counted across restarts":       testRateLimit,
		"a missing right is reported before any cordon":   testMissingRight,
		"--dry-run undoes a drain and starts none itself": testDryRunFlag,
	} {
		t.Run(name, func(t *testing.T) {
			pool := bed.NewPool(t)
			pool.Live("witness")
			test(t, pool)
		})
	}
}

func testLeaderChange(t *testing.T, pool *testbed.Pool) {
	dead := pool.Dead("dead")
	dead.Pod("free")
	budget := dead.Guard("budget", dead.Pod("guarded"))
	pool.Apply(func(s *spec) { s.Confirmations, s.GraceWindow, s.Drain.Timeout = 2, "10s", "1h" })
	tap := newWiretap(t, pool.Bed, nil)
	leader := pool.RunAs(t, tap.Config, "--leader-elect")
	dead.AwaitPhase(v1alpha1.PhaseConfirming)
	standby := pool.RunAs(t, tap.Config, "--leader-elect")
	started := dead.Await("refused", func(s v1alpha1.NodeCleanupStatus) bool { return len(s.LeftBehind) > 0 }).Drain.StartedAt
	testbed.Eventually(t, func() error {
		if !strings.Contains(strings.ToLower(standby.Log()), "attempting to acquire") {
			return errors.New("the second replica is not up")
		}
		return nil
	})
	if strings.Contains(standby.Log(), "Watching the Nodes") {
		t.Error("both replicas work at once")
	}

	testbed.Must(t, leader.Stop())
	testbed.Must(t, pool.Client.Delete(t.Context(), budget))
	if status := dead.AwaitDeleted(); !status.Drain.StartedAt.Equal(&started) {
		t.Errorf("the drain began at %s, and again at %s", started, status.Drain.StartedAt)
	}
	tap.expect(t, 1, http.MethodPatch, "/nodes/"+dead.Name)
	tap.expect(t, 1, http.MethodPost, "-free/eviction")
	tap.expect(t, 1, http.MethodPost, "-guarded/eviction")
	tap.expect(t, 1, http.MethodDelete, "/nodes/"+dead.Name)
}

func testRateLimit(t *testing.T, pool *testbed.Pool) {
	first := pool.Dead("first")
	pool.Apply(func(s *spec) { s.Limits.DeletionsPerHour = new(int32(2)) })
	operator := pool.Run(t)
	first.AwaitDeleted()
	operator.Kill()

	rivals := []*testbed.Member{pool.Dead("a"), pool.Dead("b"), pool.Dead("c")}
	pool.Run(t)
	held := slices.DeleteFunc(rivals, func(m *testbed.Member) bool {
		return m.Await("settled", func(s v1alpha1.NodeCleanupStatus) bool {
			return s.Phase == v1alpha1.PhaseDeleted || s.Phase == v1alpha1.PhaseHeld
		}).Phase == v1alpha1.PhaseDeleted
	})
	if len(held) != 2 {
		t.Fatalf("%d of 3 Nodes are held, with room for one more deletion", len(held))
	}
	held[0].Approve(v1alpha1.HoldRateLimited)
	held[0].AwaitDeleted()
	held[1].AwaitHeld(v1alpha1.HoldRateLimited)
}

func testMissingRight(t *testing.T, pool *testbed.Pool) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "node-cleanup"}}
	var whole []rbacv1.PolicyRule
	testbed.Update(pool, role, func(role *rbacv1.ClusterRole) {
		whole = role.DeepCopy().Rules
		for i, rule := range role.Rules {
			if slices.Contains(rule.Resources, "nodes") {
				role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "delete" })
			}
		}
	})
	testbed.Must(t, pool.AwaitDenied(t.Context(), controlplane.OperatorUser, controlplane.Right{Verb: "delete", Resource: "nodes"}))
	dead := pool.Dead("dead")
	pool.Apply()
	tap := newWiretap(t, pool.Bed, nil)
	pool.RunAs(t, tap.Config)

	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonMissingPermission)
	testbed.Contains(t, ready.Message, "delete nodes")
	dead.AwaitHeld(v1alpha1.HoldMissingPermission)
	tap.expect(t, 0, http.MethodPatch, "/nodes/"+dead.Name)

	testbed.Update(pool, role, func(role *rbacv1.ClusterRole) { role.Rules = whole })
	dead.AwaitDeleted()
}

func testDryRunFlag(t *testing.T, pool *testbed.Pool) {
	draining := pool.Dead("draining")
	draining.Guard("budget", draining.Pod("app"))
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	operator := pool.Run(t)
	draining.AwaitMarks(nodes.Marks{Cordon: true})
	operator.Kill()

	dead := pool.Dead("dead")
	pool.Run(t, "--dry-run")
	draining.AwaitHeld(v1alpha1.HoldDryRun)
	testbed.Contains(t, dead.AwaitHeld(v1alpha1.HoldDryRun).Message, "--dry-run")
}
