package leftovers

import (
	"cmp"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// MaxListed bounds the leftovers in a record.
const MaxListed = 64

// Inventory is what is tied to a Node just before it goes.
type Inventory struct {
	// Bound are the pods on the Node. Unscheduled are the cluster's pods that have no Node, among which are those that have left it.
	Bound, Unscheduled Pods
	Local              []*Volume
	Attachments        []Attachment
	// Volumes holds the attached volumes, by name.
	Volumes map[string]*Volume
}

// Take lists what will be left of the Node, but for its attachments, which may yet go.
func (in *Inventory) Take(node *nodes.Node) []v1alpha1.Leftover {
	var left []v1alpha1.Leftover
	for _, volume := range in.Local {
		if volume.ClaimUID == "" || volume.IsReleased {
			continue
		}
		claim := v1alpha1.Leftover{Kind: v1alpha1.LeftoverClaim, Namespace: volume.Claim.Namespace, Name: volume.Claim.Name, UID: volume.ClaimUID}
		in.addVolume(&claim, volume)
		claim.Volume.SingleHost = volume.IsPinnedTo(node)
		left = append(left, claim)
	}
	for _, pod := range in.Bound.All {
		switch {
		case pod.IsLonghornManager:
			left = append(left, v1alpha1.Leftover{Kind: v1alpha1.LeftoverLonghorn, Namespace: pod.Namespace, Name: node.Name})
		case pod.IsKubeadmEtcd:
			left = append(left, v1alpha1.Leftover{Kind: v1alpha1.LeftoverEtcdMember, Name: node.Name})
		}
	}
	for _, pod := range slices.Concat(in.Bound.All, in.Unscheduled.All) {
		if pod.OSD != "" && pod.Host == node.Hostname() {
			left = append(left, v1alpha1.Leftover{Kind: v1alpha1.LeftoverOSD, Namespace: pod.Namespace, Name: pod.OSD})
		}
	}
	return left
}

// TakeAttachments lists the Node's VolumeAttachments.
func (in *Inventory) TakeAttachments() []v1alpha1.Leftover {
	var left []v1alpha1.Leftover
	for _, attachment := range in.Attachments {
		leftover := v1alpha1.Leftover{Kind: v1alpha1.LeftoverAttachment, Name: attachment.Name, UID: attachment.UID}
		if volume := in.Volumes[attachment.Volume]; volume != nil {
			in.addVolume(&leftover, volume)
		}
		left = append(left, leftover)
	}
	return left
}

func (in *Inventory) addVolume(leftover *v1alpha1.Leftover, volume *Volume) {
	leftover.Volume = &v1alpha1.LeftoverVolumeRef{Name: volume.Name, UID: volume.UID, StorageClass: volume.StorageClass}
	if volume.ClaimUID != "" {
		leftover.Volume.Claim = volume.Claim.String()
		leftover.Pod = cmp.Or(in.Bound.using(volume.Claim), in.Unscheduled.using(volume.Claim))
	}
}

// Bound puts leftovers in the order of a record, each once and with its fix, and counts those that have no room.
func Bound(nodeName string, lists ...[]v1alpha1.Leftover) (listed []v1alpha1.Leftover, omitted int32) {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, compareLeftovers)
	all = slices.CompactFunc(all, func(a, b v1alpha1.Leftover) bool { return compareLeftovers(a, b) == 0 })
	listed = slices.Clone(all[:min(len(all), MaxListed)])
	AddFixes(listed, nodeName)
	return listed, int32(len(all) - len(listed))
}

// compareLeftovers puts first the few that bear on the whole cluster, and then what pods need. A pod's claims stay together.
func compareLeftovers(a, b v1alpha1.Leftover) int {
	return cmp.Or(
		cmp.Compare(urgency(a), urgency(b)),
		cmp.Compare(PodName(a), PodName(b)),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

func urgency(leftover v1alpha1.Leftover) int {
	const (
		ofTheCluster = iota
		ofAPod
		unused
	)
	switch {
	case leftover.Kind == v1alpha1.LeftoverEtcdMember, leftover.Kind == v1alpha1.LeftoverLonghorn:
		return ofTheCluster
	case leftover.Pod != nil, leftover.Kind == v1alpha1.LeftoverOSD:
		return ofAPod
	}
	return unused
}

// PodName returns the namespace and name of the pod that needs a leftover, or is empty.
func PodName(leftover v1alpha1.Leftover) string {
	if leftover.Pod == nil {
		return ""
	}
	return leftover.Pod.Namespace + "/" + leftover.Pod.Name
}

// StrandedPods names the pods that are Pending for those leftovers, each once.
func StrandedPods(left []v1alpha1.Leftover) []string {
	var pods []string
	for _, leftover := range left {
		if leftover.Stranded && !slices.Contains(pods, PodName(leftover)) {
			pods = append(pods, PodName(leftover))
		}
	}
	return pods
}
