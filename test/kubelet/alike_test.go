//go:build kubelet

package kubelet

import (
	"errors"
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// What a kubelet can find, and leave, of its Node.
const (
	noNode       = "no Node"
	bareNode     = "a Node with no Ready condition"
	standInNode  = "a Node with a stand-in Ready condition"
	reportedNode = "a Node that is Ready by its kubelet's word"
)

// What a kubelet can find, and leave, of its Lease.
const (
	noLease        = "no Lease"
	ownerlessLease = "a Lease with no owner"
	othersLease    = "a Lease with another owner and a label"
	nodesLease     = "a Lease that the Node owns"
	renewed        = ", renewed"
)

type objects struct{ node, lease string }

// behaviour is what a kubelet makes of the objects that it finds.
var behaviour = []struct {
	name string
	// startsAnew is false for a kubelet that was only cut off.
	startsAnew    bool
	finds, leaves objects
}{
	{name: "it registers as it starts", startsAnew: true, finds: objects{noNode, noLease}, leaves: objects{reportedNode, nodesLease + renewed}},
	{name: "with no Node it creates nothing", finds: objects{noNode, noLease}, leaves: objects{noNode, noLease}},
	{name: "with no Node it renews a Lease that has an owner", finds: objects{noNode, othersLease}, leaves: objects{noNode, othersLease + renewed}},
	{name: "with no Node it does not renew a Lease that has none", finds: objects{noNode, ownerlessLease}, leaves: objects{noNode, ownerlessLease}},
	{name: "it reports onto a new Node, and creates its Lease", finds: objects{bareNode, noLease}, leaves: objects{reportedNode, nodesLease + renewed}},
	{name: "it gives the Node a Lease that has no owner", finds: objects{bareNode, ownerlessLease}, leaves: objects{reportedNode, nodesLease + renewed}},
	{name: "it overwrites a stand-in, and takes no Lease back", finds: objects{standInNode, othersLease}, leaves: objects{reportedNode, othersLease + renewed}},
	{name: "nor does it as it starts", startsAnew: true, finds: objects{noNode, othersLease}, leaves: objects{reportedNode, othersLease + renewed}},
}

const (
	// quickBeats has the real kubelet beat every second, as the simulated one does. A kubelet renews its Lease four times in a term.
	quickBeats = "nodeLeaseDurationSeconds: 4\nnodeStatusUpdateFrequency: 1s\n"
	// someBeats is how long a kubelet is watched for what it must not do.
	someBeats = 4 * time.Second
)

// subject is a kubelet under test. Each function returns once it has taken effect.
type subject struct {
	*testbed.Member
	startAnew, cutOff, goOn func()
}

func TestTheSimulatedKubeletBehavesAsTheRealOne(t *testing.T) {
	t.Parallel()
	for name, newSubject := range map[string]func(*testing.T, *testbed.Pool) subject{"real": realSubject, "simulated": simulatedSubject} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t)
			kubelet := newSubject(t, pool)
			otherOwner := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: pool.Name}}
			pool.Create(otherOwner)

			// The rows are no subtests, since the kubelet outlives each of them.
			for _, row := range behaviour {
				t.Log(row.name)
				kubelet.cutOff()
				kubelet.arrange(t, row.finds, otherOwner)
				if row.startsAnew {
					kubelet.startAndExpectEvent(t)
				} else {
					kubelet.goOn()
				}
				leavesThat := func() error { return kubelet.compare(row.leaves, otherOwner) }
				testbed.Eventually(t, leavesThat)
				time.Sleep(someBeats)
				testbed.Must(t, leavesThat())
			}
		})
	}
}

func realSubject(t *testing.T, pool *testbed.Pool) subject {
	m := newMachine(t, pool, "real").withCNI()
	m.startContainerd()
	startAnew := func() {
		if m.kubelet != nil {
			m.kubelet.Kill()
		}
		m.cable.mend()
		m.startKubelet(quickBeats)
	}
	return subject{Member: m.Member, startAnew: startAnew, cutOff: m.cable.cut, goOn: m.cable.mend}
}

func simulatedSubject(t *testing.T, pool *testbed.Pool) subject {
	member := draft(pool, "simulated")
	clientset := kubernetes.NewForConfigOrDie(kubeletConfig(member.Name))
	kubelet := kubeletsim.New(clientset, member.Node)
	startAnew := func() {
		kubelet = kubeletsim.New(clientset, member.Node)
		testbed.Must(t, kubelet.Start(t.Context()))
	}
	silence := func() { kubelet.Silence() }
	t.Cleanup(silence)
	return subject{Member: member, startAnew: startAnew, cutOff: silence, goOn: func() { kubelet.Resume() }}
}

// startAndExpectEvent checks that the operator's own code can tell the start from the events.
func (s subject) startAndExpectEvent(t *testing.T) {
	t.Helper()
	connection, err := kube.Connect(bed.Config)
	testbed.Must(t, err)
	// An event's times are in whole seconds.
	before := time.Now().Truncate(time.Second)
	s.startAnew()
	testbed.Eventually(t, func() error {
		start := connection.EventsAbout(t.Context(), nodes.Key{Name: s.Name}).KubeletStart
		if start.At.Before(before) || start.HeardAt.Before(start.At) {
			return fmt.Errorf("the kubelet started at %s, and the events say %+v", before, start)
		}
		return nil
	})
}

const othersLabel = "example.com/kept"

// arrange replaces the Node and the Lease.
func (s subject) arrange(t *testing.T, wanted objects, otherOwner *rbacv1.ClusterRole) {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: s.Name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &s.Name, LeaseDurationSeconds: new(int32(40))},
	}
	for _, object := range []client.Object{node, lease} {
		testbed.Must(t, client.IgnoreNotFound(bed.Client.Delete(t.Context(), object)))
	}

	if wanted.node == standInNode {
		now := metav1.Now()
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "LeaseRenewing", LastHeartbeatTime: now, LastTransitionTime: now},
		}
	}
	if wanted.node != noNode {
		s.Create(node)
	}
	if wanted.lease == othersLease {
		lease.Labels = map[string]string{othersLabel: "true"}
		lease.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: otherOwner.Name, UID: otherOwner.UID},
		}
	}
	if wanted.lease != noLease {
		s.Create(lease)
	}
}

// compare returns an error unless the Node and the Lease are as wanted.
func (s subject) compare(wanted objects, otherOwner *rbacv1.ClusterRole) error {
	node, nodeErr := s.Current()
	lease, leaseErr := s.Lease()
	if err := errors.Join(client.IgnoreNotFound(nodeErr), client.IgnoreNotFound(leaseErr)); err != nil {
		return err
	}
	found := objects{noNode, noLease}
	if !apierrors.IsNotFound(nodeErr) {
		found.node = describeNode(node)
	}
	if !apierrors.IsNotFound(leaseErr) {
		found.lease = describeLease(lease, node, otherOwner)
		if lease.Spec.RenewTime != nil {
			found.lease += renewed
		}
	}
	if found != wanted {
		return fmt.Errorf("the kubelet leaves %q, want %q", found, wanted)
	}
	return nil
}

func describeNode(node *corev1.Node) string {
	if kubeletsim.ReportedStatus(node) == corev1.ConditionTrue {
		return reportedNode
	}
	return fmt.Sprintf("a Node with the condition %+v", kubeletsim.ReadyCondition(node))
}

func describeLease(lease *coordinationv1.Lease, node *corev1.Node, otherOwner *rbacv1.ClusterRole) string {
	switch {
	case len(lease.OwnerReferences) == 0:
		return ownerlessLease
	case testbed.IsOnlyOwner(node.UID, lease):
		return nodesLease
	case testbed.IsOnlyOwner(otherOwner.UID, lease) && lease.Labels[othersLabel] == "true":
		return othersLease
	}
	return fmt.Sprintf("a Lease with the owners %+v and the labels %v", lease.OwnerReferences, lease.Labels)
}
