// Package nodes reduces a Kubernetes Node to the facts that decisions rest on.
package nodes

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// Health is the state of a Node's Ready condition.
type Health uint8

// The states of the Ready condition.
const (
	// NeverReported: no kubelet has ever posted a status.
	NeverReported Health = iota
	// Ready is True.
	Ready
	// Unhealthy is False, which a live kubelet posts.
	Unhealthy
	// Silent is Unknown, which the control plane writes when heartbeats stop.
	Silent
)

// Node is an immutable summary of a Kubernetes Node. Thousands stay in memory, so the summary is small.
type Node struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	Labels          Labels
	Created         time.Time

	// ProviderID is the provider-id annotation, or else spec.providerID.
	ProviderID string
	Addresses  []netip.Addr
	SystemUUID string
	MachineID  string
	BootID     string
	PodCIDRs   PodCIDRs

	// Transition is the Ready condition's own stamp, by the kubelet's or the control plane's clock.
	Transition time.Time
	// LastStatus is when a Silent Node's kubelet, by its own clock, last posted a status, or is nil. This time can only make a wait start later.
	LastStatus *time.Time
	// Since is when Health last changed, by our clock as far as we can tell. Every wait starts from this time.
	Since  time.Time
	Health Health

	// WentUnseen is true for a Node that was deleted while nothing watched it. It may have changed before it went.
	WentUnseen bool

	Talos bool
	// HasPassword is true under k3s and RKE2, which admit only one installation under the Node's name.
	HasPassword  bool
	ControlPlane bool
	// ScalingDown is true if cluster-autoscaler has tainted the Node for removal.
	ScalingDown bool
	// ShutDown is true if anyone has set the shutdown taint.
	ShutDown    bool
	Cordoned    bool
	Terminating bool
	HasVolumes  bool
	Marks       Marks
	endpoint    endpoint
	Markers     Markers
	Taints      []corev1.Taint

	// SignOfLife is nil unless the Node is Silent.
	SignOfLife *SignOfLife

	OptOut       OptOut
	RestoredFrom string
	// Finalizers are joined by commas.
	Finalizers string

	// Manifest is set unless the Node exists and is Ready. See Manifest.
	Manifest []byte
}

// Key names one Node for good. Names alone get reused.
type Key struct {
	Name string
	UID  types.UID
}

// Key returns the Node's key.
func (n *Node) Key() Key { return Key{Name: n.Name, UID: n.UID} }

// KeyOf returns the key of a record's Node.
func KeyOf(record *v1alpha1.NodeCleanup) Key {
	return Key{Name: record.Spec.NodeName, UID: record.Spec.NodeUID}
}

// From summarises a Node.
func From(node *corev1.Node) *Node {
	n := summarise(node)
	if n.Health != Ready {
		n.Manifest = Manifest(node)
	}
	return n
}

// summarise fills in all of a summary but its Manifest.
func summarise(node *corev1.Node) *Node {
	info := node.Status.NodeInfo
	foreign := markersOn(node)
	n := &Node{
		Name:            node.Name,
		UID:             node.UID,
		ResourceVersion: node.ResourceVersion,
		Labels:          NewLabels(node.Labels),
		Created:         node.CreationTimestamp.Time,
		ProviderID:      providerID(node),
		Addresses:       addresses(node),
		SystemUUID:      info.SystemUUID,
		MachineID:       info.MachineID,
		BootID:          info.BootID,
		PodCIDRs:        PodCIDRsOf(node),
		HasPassword:     strings.Contains(info.KubeletVersion, "+k3s") || strings.Contains(info.KubeletVersion, "+rke2"),
		Talos:           strings.HasPrefix(info.OSImage, "Talos"),
		ControlPlane:    isControlPlane(node),
		ScalingDown:     hasTaint(node, taintScalingDown),
		ShutDown:        hasTaint(node, taintShutdown),
		Cordoned:        node.Spec.Unschedulable,
		Terminating:     node.DeletionTimestamp != nil,
		HasVolumes:      len(node.Status.VolumesAttached) > 0,
		Marks:           marksOf(node),
		Taints:          node.Spec.Taints,
		OptOut:          optOutOf(node, foreign),
		Markers:         foreign,
		RestoredFrom:    node.Annotations[v1alpha1.AnnotationRestoredFrom],
		Finalizers:      strings.Join(node.Finalizers, ", "),
	}
	n.endpoint = endpointOf(node, n.Addresses)
	n.Health, n.Transition = health(node)
	n.Since = n.Transition
	if n.Health == Silent {
		n.LastStatus = lastStatus(node)
		n.SignOfLife = signOfLifeIn(node)
	}
	return n
}

// Unseen returns a copy of the Node, for when it turns out to have been deleted while nothing watched.
func (n *Node) Unseen() *Node {
	unseen := *n
	unseen.WentUnseen = true
	return &unseen
}

// IsReady says whether the Ready condition is True.
func (n *Node) IsReady() bool { return n.Health == Ready }

// HasFirmwareUUID says whether the systemUUID is from the machine's firmware, and is no placeholder.
func (n *Node) HasFirmwareUUID() bool {
	// Where the firmware gives no UUID, the kubelet reports the machine-id, which has no dashes.
	if strings.Count(n.SystemUUID, "-") != 4 {
		return false
	}
	return infra.UUIDKey(n.SystemUUID) != ""
}

// MarkedWithin is how long before LastHeartbeat a kubelet may have died: the control plane waits up to 50 s, from a renewal that may be 10 s old.
const MarkedWithin = 90 * time.Second

// IsSilent says whether the control plane has given up on the kubelet. Otherwise the last word on the Node is the kubelet's.
func (n *Node) IsSilent() bool { return n.Health == Silent || n.Health == NeverReported }

// LastHeartbeat is when the control plane gave up on the kubelet, to hold against the creation of machines and other Nodes.
// Where the control plane's clock and ours differ, the later time counts, as whatever came before then may have run the Node.
func (n *Node) LastHeartbeat() (at time.Time, known bool) {
	if n.Transition.After(n.Since) {
		return n.Transition, n.IsSilent()
	}
	return n.Since, n.IsSilent()
}

// readyCondition returns the Node's Ready condition, or nil.
func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == corev1.NodeReady {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// health returns the state of the Ready condition, and the stamp of its last transition.
func health(node *corev1.Node) (Health, time.Time) {
	condition := readyCondition(node)
	if condition == nil {
		return NeverReported, node.CreationTimestamp.Time
	}
	since := condition.LastTransitionTime.Time
	if since.IsZero() {
		since = node.CreationTimestamp.Time
	}
	switch {
	case condition.Status == corev1.ConditionTrue:
		return Ready, since
	case condition.Status == corev1.ConditionFalse:
		return Unhealthy, since
	case condition.Reason == "NodeStatusNeverUpdated":
		return NeverReported, since
	default:
		return Silent, since
	}
}

func lastStatus(node *corev1.Node) *time.Time {
	condition := readyCondition(node)
	if condition == nil {
		return nil
	}
	return new(condition.LastHeartbeatTime.Time)
}

func providerID(node *corev1.Node) string {
	annotated := strings.TrimSpace(node.Annotations[v1alpha1.AnnotationProviderID])
	return cmp.Or(annotated, node.Spec.ProviderID)
}

// addresses returns the Node's IP addresses, each once.
func addresses(node *corev1.Node) []netip.Addr {
	var found []netip.Addr
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if err != nil {
			// The list holds host names too.
			continue
		}
		ip = ip.Unmap()
		if !slices.Contains(found, ip) {
			found = append(found, ip)
		}
	}
	return found
}

// isControlPlane knows how each common distribution marks a control-plane Node.
func isControlPlane(node *corev1.Node) bool {
	for _, role := range []string{"control-plane", "controlplane", "master", "etcd", "api-server"} {
		if hasRole(node, role) {
			return true
		}
	}
	_, microK8s := node.Labels["node.kubernetes.io/microk8s-controlplane"]
	return microK8s
}

func hasRole(node *corev1.Node, role string) bool {
	key := "node-role.kubernetes.io/" + role
	if _, labelled := node.Labels[key]; labelled {
		return true
	}
	// Some distributions keep workloads off a control plane by a taint alone.
	if hasTaint(node, key) {
		return true
	}
	return node.Labels["kubernetes.io/role"] == role || node.Labels["node.k0sproject.io/role"] == role
}
