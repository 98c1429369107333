// Package kubeletsim does what a kubelet does for its Node: it registers once, and then sends heartbeats.
// A table in test/kubelet holds it and a real kubelet to the same behaviour.
package kubeletsim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	heartbeat = time.Second

	// These are the reasons that a kubelet gives its Ready condition.
	reasonReady    = "KubeletReady"
	reasonNotReady = "KubeletNotReady"
)

// NewNode returns the Node that a machine's kubelet would register.
func NewNode(name, providerID string, machine doubles.Machine) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{corev1.LabelHostname: name},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: machine.IP}},
			NodeInfo:  corev1.NodeSystemInfo{SystemUUID: machine.UUID, BootID: string(uuid.NewUUID()), OSImage: "Debian GNU/Linux 13 (trixie)"},
		},
	}
}

// Kubelet is one simulated kubelet.
type Kubelet struct {
	// Node is the Node as it was registered or adopted.
	Node *corev1.Node
	// Ready is what the kubelet reports, and Skew how wrong its clock is. Set them before Start.
	Ready corev1.ConditionStatus
	Skew  time.Duration

	clientset kubernetes.Interface
	status    corev1.NodeStatus
	// lease is the Lease as the kubelet last wrote it, or nil.
	lease *coordinationv1.Lease
	mu    sync.Mutex
	stop  func()
}

// New returns a kubelet for that Node, which is not yet running.
func New(clientset kubernetes.Interface, node *corev1.Node) *Kubelet {
	return &Kubelet{Node: node, Ready: corev1.ConditionTrue, clientset: clientset, status: node.Status}
}

// Start registers the Node, or adopts one of its name, and begins the heartbeats.
func (k *Kubelet) Start(ctx context.Context) error {
	if err := k.announceStart(ctx); err != nil {
		return fmt.Errorf("announcing the start of %s: %w", k.Node.Name, err)
	}
	api, wanted := k.clientset.CoreV1().Nodes(), k.Node.DeepCopy()
	wanted.Status.Conditions = k.conditions()
	node, err := api.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = k.postStatus(ctx)
	}
	if err != nil {
		return fmt.Errorf("registering %s: %w", wanted.Name, err)
	}
	k.Node = node
	if err := k.beat(ctx); err != nil {
		return fmt.Errorf("first heartbeat of %s: %w", wanted.Name, err)
	}
	k.Resume()
	return nil
}

// announceStart records the event by which a kubelet that has started anew can be told from one that ran on.
func (k *Kubelet) announceStart(ctx context.Context) error {
	name := k.Node.Name
	now := metav1.NewTime(k.now())
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: name + "-"},
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: name},
		Source:         corev1.EventSource{Component: "kubelet", Host: name},
		Type:           corev1.EventTypeNormal,
		Reason:         "Starting",
		Message:        "Starting kubelet.",
		FirstTimestamp: now,
		LastTimestamp:  now,
	}
	_, err := k.clientset.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, event, metav1.CreateOptions{})
	return err
}

// Silence ends the heartbeats, as a dead or cut-off machine does.
func (k *Kubelet) Silence() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stop != nil {
		k.stop()
		k.stop = nil
	}
}

// Resume goes on with the heartbeats. Like a real kubelet, it does not register again.
func (k *Kubelet) Resume() {
	k.Silence()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(heartbeat); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				_ = k.beat(context.WithoutCancel(ctx)) // The next tick tries again.
			}
		}
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stop = func() { cancel(); running.Wait() }
}

// SetReady changes what a running kubelet reports.
func (k *Kubelet) SetReady(status corev1.ConditionStatus) {
	k.Silence()
	k.Ready = status
	k.Resume()
}

func (k *Kubelet) now() time.Time { return time.Now().Add(k.Skew) }

func (k *Kubelet) conditions() []corev1.NodeCondition {
	now := metav1.NewTime(k.now())
	reason := reasonNotReady
	if k.Ready == corev1.ConditionTrue {
		reason = reasonReady
	}
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: k.Ready, Reason: reason, Message: "simulated", LastHeartbeatTime: now, LastTransitionTime: now}}
}

// postStatus patches, because the controller manager writes to a new Node at once.
func (k *Kubelet) postStatus(ctx context.Context) (*corev1.Node, error) {
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"conditions": k.conditions(), "nodeInfo": k.status.NodeInfo}})
	if err != nil {
		return nil, err
	}
	return k.clientset.CoreV1().Nodes().PatchStatus(ctx, k.Node.Name, patch)
}

// beat renews the Lease and posts the status. As in a real kubelet, the failure of one does not stop the other.
func (k *Kubelet) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return errors.Join(k.RenewLease(ctx), k.syncStatus(ctx))
}

// syncStatus posts the status onto whichever Node has the kubelet's name, unless that Node already shows it.
func (k *Kubelet) syncStatus(ctx context.Context) error {
	node, err := k.readNode(ctx)
	if err != nil || ReportedStatus(node) == k.Ready {
		return err
	}
	_, err = k.postStatus(ctx)
	return err
}

func (k *Kubelet) readNode(ctx context.Context) (*corev1.Node, error) {
	api := k.clientset.CoreV1().Nodes()
	node, err := api.Get(ctx, k.Node.Name, metav1.GetOptions{ResourceVersion: "0"})
	if apierrors.IsNotFound(err) {
		// The API server's cache may lag behind a Node that was just created.
		return api.Get(ctx, k.Node.Name, metav1.GetOptions{})
	}
	return node, err
}

// ReadyCondition returns a Node's Ready condition, which is empty if it has none.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// ReadyStatus returns the status of a Node's Ready condition, or "".
func ReadyStatus(node *corev1.Node) corev1.ConditionStatus { return ReadyCondition(node).Status }

// ReportedStatus is ReadyStatus if a kubelet wrote the condition, and otherwise "". The operator and the controller manager write it too.
func ReportedStatus(node *corev1.Node) corev1.ConditionStatus {
	condition := ReadyCondition(node)
	if condition.Reason != reasonReady && condition.Reason != reasonNotReady {
		return ""
	}
	return condition.Status
}

// Abandon creates a Node whose kubelet fell silent at that time, with no Lease.
func Abandon(ctx context.Context, clientset kubernetes.Interface, node *corev1.Node, since time.Time) (*corev1.Node, error) {
	node = node.DeepCopy()
	at := metav1.NewTime(since)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", LastHeartbeatTime: at, LastTransitionTime: at}}
	return clientset.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
}
