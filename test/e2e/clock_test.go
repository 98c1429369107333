package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestANodeThatAFastClockMarkedIsDeleted(t *testing.T) {
	pool := newPool(t)
	pool.Apply()
	// Our clock passes the first stamp while the count runs, and never reaches the second.
	var dead []*testbed.Member
	for name, ahead := range map[string]time.Duration{"seconds": 3 * time.Second, "hours": 9 * time.Hour} {
		dead = append(dead, pool.Draft(name).AbandonAt(time.Now().Add(ahead)))
		pool.Live(name + "-healthy")
	}
	for _, member := range dead {
		member.AwaitDeleted()
	}
}

func TestNoWaitStartsBeforeTheOperatorsLastSightOfANodesFormerState(t *testing.T) {
	pool := newPool(t)
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1h"}}} })
	backlog, marked := pool.Dead("backlog"), pool.Draft("marked").AbandonAt(time.Now())
	marked.AwaitReason(v1alpha1.ReasonAwaitingTimeout)

	before := time.Now()
	node, err := marked.Current()
	testbed.Must(t, err)
	node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(before.Add(-9 * time.Hour))
	_, err = pool.Clientset.CoreV1().Nodes().UpdateStatus(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Status: node.Status,
	}, metav1.UpdateOptions{})
	testbed.Must(t, err)
	marked.Await("timed from the operator's own sight", func(status v1alpha1.NodeCleanupStatus) bool {
		return status.Reason == v1alpha1.ReasonAwaitingTimeout && status.NotReadySince.After(before)
	})
	backlog.AwaitDeleted()
	marked.ExpectKept()
}

func TestTheAPIServerDatesEachRenewalOfALease(t *testing.T) {
	pool := newPool(t)
	live := pool.Live("live")
	joined := time.Now()
	testbed.Eventually(t, func() error {
		lease, err := pool.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), live.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if written := nodes.LeaseFrom(lease).Written; !written.After(joined) {
			return fmt.Errorf("the last renewal is dated %s", written)
		}
		return nil
	})
}
