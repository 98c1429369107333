package testbed

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// numbers keeps pools' names, and machines' ids, addresses and UUIDs, apart across a whole cluster.
var numbers atomic.Int32

// Pool is one test's Nodes, their machines on a Hetzner Cloud double, and their policy. The test's end removes them all.
type Pool struct {
	*Bed
	// Name is the pool's label value, and the name of its Secret and its policy.
	Name   string
	Fleet  *doubles.Fleet
	HCloud *hclouddouble.Double
	t      *testing.T
}

// Member is a Node of a pool.
type Member struct {
	Name    string
	Machine doubles.Machine
	// Node is as it was registered. Kubelet is nil for a Node that was dead from the start.
	Node    *corev1.Node
	Kubelet *kubeletsim.Kubelet
	*Pool
}

// Edit changes a Node and its machine before either exists.
type Edit func(*corev1.Node, *doubles.Machine)

// NewPool returns an empty pool, with its Secret but no policy.
func (b *Bed) NewPool(t *testing.T) *Pool {
	t.Helper()
	p := &Pool{Bed: b, Name: fmt.Sprintf("pool%d", numbers.Add(1)), Fleet: &doubles.Fleet{}, t: t}
	p.HCloud = hclouddouble.Start(p.Fleet)
	// Checks come a hundred times as often as by default, and so must the quota.
	p.HCloud.SetRateLimit(360000)
	t.Cleanup(p.HCloud.Close)
	p.SetSecret(p.Name, p.HCloud.Secret())
	return p
}

// Create creates an object, which the test's end removes.
func (p *Pool) Create(object client.Object) {
	p.t.Helper()
	Must(p.t, p.Client.Create(p.t.Context(), object))
	p.removeLater(object)
}

func (p *Pool) removeLater(object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	p.t.Cleanup(func() { _ = p.Client.Delete(context.Background(), object, client.GracePeriodSeconds(0)) })
}

// Update changes an object as it now is.
func Update[T client.Object](p *Pool, object T, change func(T)) {
	p.t.Helper()
	Must(p.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := p.Client.Get(p.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change(object)
		return p.Client.Update(p.t.Context(), object)
	}))
}

// SetSecret creates or replaces a Secret in the operator's namespace.
func (p *Pool) SetSecret(name string, data map[string][]byte) {
	p.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: name}, Data: data}
	if p.Client.Update(p.t.Context(), secret) != nil {
		p.Create(secret)
	}
}

// Credential refers to a Secret.
func Credential(name string) v1alpha1.Credential {
	return v1alpha1.Credential{SecretRef: &v1alpha1.SecretRef{Name: name}}
}

// graceWindow must be longer than a pass takes on a busy machine. A check that is late by a whole window rightly restarts the count.
const graceWindow = "8s"

// Policy returns the pool's policy: Automatic, on hcloud, and quick. Other tests' Nodes die too, so it knows no mass failure by share.
func (p *Pool) Policy(edits ...func(*v1alpha1.NodeCleanupPolicySpec)) *v1alpha1.NodeCleanupPolicy {
	policy := &v1alpha1.NodeCleanupPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name},
		Spec: v1alpha1.NodeCleanupPolicySpec{
			NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(p.Name)}},
			Sources:      []v1alpha1.Source{{HCloud: &v1alpha1.HCloudSource{Credential: Credential(p.Name)}}},
			Mode:         v1alpha1.ModeAutomatic, NotReadyFor: "1s", GraceWindow: graceWindow,
			Limits: v1alpha1.Limits{MassFailurePercent: new(int32(100))},
		},
	}
	for _, edit := range edits {
		edit(&policy.Spec)
	}
	return policy
}

// Apply creates the pool's policy.
func (p *Pool) Apply(edits ...func(*v1alpha1.NodeCleanupPolicySpec)) {
	p.t.Helper()
	p.Create(p.Policy(edits...))
}

// EditPolicy changes the pool's policy.
func (p *Pool) EditPolicy(change func(*v1alpha1.NodeCleanupPolicy)) {
	p.t.Helper()
	Update(p, &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: p.Name}}, change)
}

// Draft returns a member that exists nowhere yet. Its name starts with the pool's.
func (p *Pool) Draft(name string, edits ...Edit) *Member {
	machine := doubles.NewMachine(int(numbers.Add(1)))
	machine.Name = p.Name + "-" + name
	node := kubeletsim.NewNode(machine.Name, p.HCloud.ProviderID(machine), machine)
	node.Labels["pool"] = p.Name
	node.Status.NodeInfo.MachineID = fmt.Sprintf("%032x", machine.Number)
	for _, edit := range edits {
		edit(node, &machine)
	}
	return &Member{Name: node.Name, Machine: machine, Node: node, Pool: p}
}

// Live adds a Ready Node on a running machine.
func (p *Pool) Live(name string, edits ...Edit) *Member {
	p.t.Helper()
	return p.Draft(name, edits...).Boot()
}

// Boot starts the member's machine and kubelet.
func (m *Member) Boot(edits ...func(*kubeletsim.Kubelet)) *Member {
	m.t.Helper()
	m.Fleet.Put(m.Machine)
	m.Kubelet = kubeletsim.New(m.Clientset, m.Node)
	for _, edit := range edits {
		edit(m.Kubelet)
	}
	Must(m.t, m.Kubelet.Start(m.t.Context()))
	m.Node = m.Kubelet.Node
	m.removeLater(m.Node)
	m.t.Cleanup(m.Kubelet.Silence)
	return m
}

// Dead adds the Node of a machine that was destroyed. No two such Nodes failed together.
func (p *Pool) Dead(name string, edits ...Edit) *Member {
	p.t.Helper()
	m := p.Draft(name, edits...)
	return m.AbandonAt(time.Now().Add(-time.Duration(m.Machine.Number+10) * 11 * time.Minute))
}

// AbandonAt creates the member's Node, silent since that time.
func (m *Member) AbandonAt(since time.Time) *Member {
	m.t.Helper()
	var err error
	m.Node, err = kubeletsim.Abandon(m.t.Context(), m.Clientset, m.Node, since)
	Must(m.t, err)
	m.removeLater(m.Node)
	return m
}

// Destroy ends the member's kubelet and removes its machine.
func (m *Member) Destroy() {
	m.Kubelet.Silence()
	m.Fleet.Remove(m.Machine.Number)
}

// SwitchOff ends the member's kubelet, and powers its machine off.
func (m *Member) SwitchOff() {
	m.Kubelet.Silence()
	m.Fleet.SetState(m.Machine.Number, doubles.Off)
}

// SwitchOn boots the member's machine again.
func (m *Member) SwitchOn() {
	m.t.Helper()
	m.Node.Status.NodeInfo.BootID, m.Node.ResourceVersion = string(uuid.NewUUID()), ""
	m.Boot()
}

// Rejoin boots the machine of a deleted Node. It returns the member that registers, and m stays the one that was deleted.
func (m *Member) Rejoin() *Member {
	m.t.Helper()
	rejoined := *m
	rejoined.Node = m.Node.DeepCopy()
	rejoined.SwitchOn()
	return &rejoined
}

// Successor returns the member as the Node that now has its name, which has a record of its own.
func (m *Member) Successor() *Member {
	m.t.Helper()
	node, err := m.Current()
	Must(m.t, err)
	successor := *m
	successor.Node = node
	return &successor
}

// EditNode changes the member's Node.
func (m *Member) EditNode(change func(*corev1.Node)) {
	m.t.Helper()
	Update(m.Pool, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}, change)
}

// Approve lifts holds, as a user does.
func (m *Member) Approve(holds ...v1alpha1.Hold) {
	m.t.Helper()
	Update(m.Pool, &v1alpha1.NodeCleanup{ObjectMeta: metav1.ObjectMeta{Name: m.RecordName()}}, func(r *v1alpha1.NodeCleanup) { r.Spec.ApprovedHolds = holds })
}

// Label is an Edit that sets a label.
func Label(key, value string) Edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Labels[key] = value }
}

// Annotation is an Edit that sets an annotation.
func Annotation(key, value string) Edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Annotations[key] = value }
}

// ProviderID is an Edit that sets the providerID.
func ProviderID(id string) Edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Spec.ProviderID = id }
}

// ControlPlane is an Edit that gives a Node that role.
func ControlPlane(node *corev1.Node, _ *doubles.Machine) {
	node.Labels["node-role.kubernetes.io/control-plane"] = ""
}

// Talos is an Edit that gives a Node the Talos OS image, and an address on loopback, as the operator dials it.
func Talos(node *corev1.Node, m *doubles.Machine) {
	node.Status.NodeInfo.OSImage, m.IP = "Talos (v1.13.5)", "127"+strings.TrimLeft(m.IP, "0123456789")
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.IP}}
}

// TalosOnHCloud is an Edit that gives a Node the id that Talos's cloud controller sets, and its server another name.
func TalosOnHCloud(node *corev1.Node, m *doubles.Machine) {
	node.Spec.ProviderID, m.Name = "talos://hcloud/"+m.IP, "server-of-"+m.Name
}
