package leftovers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// podsMoveWithin is how long after a Node's deletion its pods are surely gone, and their replacements made.
	podsMoveWithin = 2 * time.Minute
	// detachedWithin allows for the six minutes that Kubernetes then waits before it detaches a volume by force.
	detachedWithin = podsMoveWithin + 7*time.Minute
)

// Survey is a look at all that tells whether leftovers have been put right.
type Survey struct {
	// At is when the look began.
	At time.Time
	// Volumes are by name.
	Volumes     map[string]*Volume
	Attachments map[types.UID]bool
	Pending     Pods
	Nodes       []*nodes.Node
	// LonghornIsGone is true if Longhorn is known to have no Node object of the deleted Node's name.
	LonghornIsGone bool
}

// Deletion is the Node whose leftovers are reviewed.
type Deletion struct {
	NodeName string
	NodeUID  types.UID
	At       time.Time
}

// Review returns the leftovers that are still there, and marks those for which a pod is Pending.
func (s *Survey) Review(left []v1alpha1.Leftover, deletion Deletion) []v1alpha1.Leftover {
	if s.At.Before(deletion.At) {
		// The look was made for another Node, and may be older than these objects.
		return left
	}
	s = s.withoutNode(deletion.NodeUID)
	var remaining []v1alpha1.Leftover
	for _, leftover := range left {
		if s.review(&leftover, deletion, s.At.Sub(deletion.At)) {
			remaining = append(remaining, leftover)
		}
	}
	AddFixes(remaining, deletion.NodeName)
	return remaining
}

// withoutNode leaves the deleted Node out. A cache that lags still holds it, and it would pass for a Node that is back.
func (s *Survey) withoutNode(uid types.UID) *Survey {
	i := slices.IndexFunc(s.Nodes, func(node *nodes.Node) bool { return node.UID == uid })
	if i < 0 {
		return s
	}
	survey := *s
	survey.Nodes = slices.Concat(s.Nodes[:i], s.Nodes[i+1:])
	return &survey
}

// review brings one leftover up to date, and says whether it is still there.
func (s *Survey) review(leftover *v1alpha1.Leftover, deletion Deletion, age time.Duration) bool {
	leftover.Stranded = false
	switch leftover.Kind {
	case v1alpha1.LeftoverClaim:
		return s.reviewClaim(leftover)
	case v1alpha1.LeftoverVolume:
		volume := s.volumeOf(leftover)
		return volume != nil && volume.IsReleased
	case v1alpha1.LeftoverAttachment:
		if age >= detachedWithin {
			s.notePendingPod(leftover)
		}
		return s.Attachments[leftover.UID] && !s.hasNode(deletion.NodeName)
	case v1alpha1.LeftoverLonghorn:
		return !s.LonghornIsGone && !s.hasNode(deletion.NodeName)
	case v1alpha1.LeftoverOSD:
		return s.reviewOSD(leftover) || age < podsMoveWithin
	case v1alpha1.LeftoverEtcdMember:
		// A look at etcd takes a credential for the whole cluster. A new control plane proves nothing, as a recent kubeadm joins beside a dead member.
		return !s.hasNode(deletion.NodeName)
	}
	// A later release wrote the entry.
	return true
}

func (s *Survey) reviewClaim(claim *v1alpha1.Leftover) bool {
	if claim.Deletion == v1alpha1.DeletionStarted {
		// The pod's other claims have yet to follow, and this entry is what shows that.
		s.notePendingPod(claim)
		return true
	}
	volume := s.volumeOf(claim)
	if volume == nil || volume.ClaimUID != claim.UID {
		return false
	}
	if volume.IsReleased {
		if claim.Deletion != v1alpha1.DeletionDone {
			return false
		}
		*claim = v1alpha1.Leftover{Kind: v1alpha1.LeftoverVolume, Name: volume.Name, UID: volume.UID, Volume: claim.Volume}
		return true
	}
	if claim.Deletion != v1alpha1.DeletionDone && volume.FirstFit(s.Nodes) != nil {
		return false
	}
	s.notePendingPod(claim)
	return true
}

func (s *Survey) reviewOSD(osd *v1alpha1.Leftover) bool {
	i := slices.IndexFunc(s.Pending.All, func(pod Pod) bool { return pod.Namespace == osd.Namespace && pod.OSD == osd.Name })
	if i < 0 {
		return false
	}
	osd.Pod = new(s.Pending.All[i].LeftoverPod)
	osd.Stranded = true
	return true
}

// volumeOf returns the very volume that was recorded, or nil.
func (s *Survey) volumeOf(leftover *v1alpha1.Leftover) *Volume {
	if leftover.Volume == nil {
		return nil
	}
	volume := s.Volumes[leftover.Volume.Name]
	if volume == nil || volume.UID != leftover.Volume.UID {
		return nil
	}
	return volume
}

func (s *Survey) notePendingPod(leftover *v1alpha1.Leftover) {
	volume := s.volumeOf(leftover)
	if volume == nil {
		return
	}
	pod := s.Pending.using(volume.Claim)
	if pod == nil {
		return
	}
	belongsToAReplica := leftover.Pod != nil && leftover.Pod.Manager != ""
	if belongsToAReplica && pod.Manager == "" {
		// Another pod, such as a backup job's, must not part the claim from the replica's other claims.
		return
	}
	leftover.Stranded = true
	if leftover.Deletion == "" {
		leftover.Pod = pod
	}
}

func (s *Survey) hasNode(name string) bool {
	return slices.ContainsFunc(s.Nodes, func(node *nodes.Node) bool { return node.Name == name })
}
