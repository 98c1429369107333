package leftovers

import (
	"fmt"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// kubeadmEtcdctl runs etcdctl in another control plane's etcd pod, which has the certificates that it needs.
const kubeadmEtcdctl = "kubectl -n kube-system exec etcd-OTHER -- etcdctl --cacert=/etc/kubernetes/pki/etcd/ca.crt " +
	"--cert=/etc/kubernetes/pki/etcd/healthcheck-client.crt --key=/etc/kubernetes/pki/etcd/healthcheck-client.key"

// AddFixes gives each leftover the command that puts it right, and says what that destroys.
func AddFixes(left []v1alpha1.Leftover, nodeName string) {
	for i := range left {
		left[i].Fix = fixFor(left[i], left, nodeName)
	}
}

func fixFor(leftover v1alpha1.Leftover, all []v1alpha1.Leftover, nodeName string) string {
	name := text.ShellWord(leftover.Name)
	switch leftover.Kind {
	case v1alpha1.LeftoverClaim:
		return fixForClaim(leftover, all)
	case v1alpha1.LeftoverVolume:
		return "The volume is kept, so that a pod can use it again if its disk comes back. " +
			"Once it will not, run: kubectl delete pv " + name + ". That removes only the object."
	case v1alpha1.LeftoverAttachment:
		return fmt.Sprintf("To see why its driver does not detach it, run: kubectl describe volumeattachment %s. "+
			"Once you have detached the disk at the provider, run: "+
			`kubectl patch volumeattachment %[1]s --type merge -p '{"metadata":{"finalizers":null}}'. That detaches nothing by itself.`, name)
	case v1alpha1.LeftoverLonghorn:
		return fmt.Sprintf(`Run: kubectl -n %s patch nodes.longhorn.io %s --type merge -p '{"spec":{"allowScheduling":false}}'. `+
			"Once every volume is healthy again, run: kubectl -n %[1]s delete replicas.longhorn.io -l longhornnode=%[2]s, "+
			"and then: kubectl -n %[1]s delete nodes.longhorn.io %[2]s. That destroys a volume whose only replica was there.", leftover.Namespace, name)
	case v1alpha1.LeftoverOSD:
		return fixForOSD(leftover)
	case v1alpha1.LeftoverEtcdMember:
		return fmt.Sprintf("Unless it has been removed, the member still counts towards the quorum, and may keep a new control plane from joining. "+
			"To find the id of %s, with a live control plane's name for OTHER, run: %s member list. "+
			`Then run that again with "member remove ID". That destroys no data. The operator cannot see etcd, so this stays until the record goes.`,
			text.ShellWord(nodeName), kubeadmEtcdctl)
	}
	return leftover.Fix
}

func fixForOSD(osd v1alpha1.Leftover) string {
	return fmt.Sprintf("Once Ceph has rebalanced, run: kubectl rook-ceph -n %s rook purge-osd %s. "+
		"That gives up the OSD's data for good, so take one OSD at a time.", osd.Namespace, text.ShellWord(osd.Name))
}

func fixForClaim(claim v1alpha1.Leftover, all []v1alpha1.Leftover) string {
	if claim.Deletion == v1alpha1.DeletionStarted || claim.Deletion == v1alpha1.DeletionDone {
		return fmt.Sprintf("The claim is being deleted. If that lasts, look at its finalizers with: kubectl -n %s describe pvc %s", claim.Namespace, claim.Name)
	}
	names := []string{claim.Name}
	var pod v1alpha1.LeftoverPod
	if claim.Pod != nil {
		pod = *claim.Pod
		names = ClaimNames(ClaimsOf(all, PodName(claim)))
	}
	for _, other := range all {
		// Rook deletes an OSD's claim when it purges the OSD.
		if other.Kind == v1alpha1.LeftoverOSD && claim.Pod != nil && PodName(other) == PodName(claim) {
			return fixForOSD(other)
		}
	}
	deleteClaims := fmt.Sprintf("Run: kubectl -n %s delete pvc %s.", claim.Namespace, strings.Join(names, " "))

	switch pod.Manager {
	case v1alpha1.ManagerCloudNativePG:
		return fmt.Sprintf("Run: kubectl cnpg destroy -n %s %s %s. "+
			"That destroys the instance and all of its claims. A new one is cloned from the primary, so make sure that another instance is the primary.",
			pod.Namespace, text.ShellWord(pod.Group), instanceSerial(pod))
	case v1alpha1.ManagerStrimzi:
		return fmt.Sprintf("Run: kubectl -n %s annotate pod %s strimzi.io/delete-pod-and-pvc=true. "+
			"That destroys its data, and with it each partition that has no other replica in sync.", pod.Namespace, pod.Name)
	case v1alpha1.ManagerStatefulSet:
		return deleteClaims + " That gives up the data on the Node's disk, and the replica starts again empty."
	}
	return deleteClaims + " That gives up the data on the Node's disk. Nothing makes a new claim, so apply its manifest again."
}

// instanceSerial returns the 2 of the CloudNativePG pod pg-2, and of pg-2-join-x7k2p, which is the pod of the job that creates that instance.
func instanceSerial(pod v1alpha1.LeftoverPod) string {
	serial, _, _ := strings.Cut(strings.TrimPrefix(pod.Name, pod.Group+"-"), "-")
	return serial
}

// ClaimsOf returns the claims that one pod needs, by the pod's PodName.
func ClaimsOf(left []v1alpha1.Leftover, pod string) []v1alpha1.Leftover {
	var claims []v1alpha1.Leftover
	for _, leftover := range left {
		if leftover.Kind == v1alpha1.LeftoverClaim && PodName(leftover) == pod {
			claims = append(claims, leftover)
		}
	}
	return claims
}

// ClaimNames returns the names of those claims.
func ClaimNames(claims []v1alpha1.Leftover) []string {
	names := make([]string, len(claims))
	for i, claim := range claims {
		names[i] = claim.Name
	}
	return names
}

// Describe names a leftover in a sentence.
func Describe(leftover v1alpha1.Leftover) string {
	switch leftover.Kind {
	case v1alpha1.LeftoverClaim:
		return "the local claim " + leftover.Namespace + "/" + leftover.Name
	case v1alpha1.LeftoverVolume:
		return "the released volume " + leftover.Name
	case v1alpha1.LeftoverLonghorn:
		return "Longhorn's Node object " + leftover.Name
	case v1alpha1.LeftoverOSD:
		return "the Ceph OSD " + leftover.Name
	case v1alpha1.LeftoverEtcdMember:
		return "the etcd member " + leftover.Name
	}
	return "the " + string(leftover.Kind) + " " + leftover.Name
}

// Advice says in a few sentences what a leftover keeps down, and what to do about it.
func Advice(leftover v1alpha1.Leftover) string {
	advice := "The Node has left " + Describe(leftover) + "."
	if leftover.Stranded {
		advice = fmt.Sprintf("The pod %s is Pending, as it needs %s.", PodName(leftover), Describe(leftover))
	}
	if leftover.KeptBecause != "" {
		advice += " deleteLocalClaims keeps it, as " + text.Sentence(leftover.KeptBecause)
	}
	return advice + " " + leftover.Fix
}

// FirstOfEachStrandedPod is enough for advice, since the command for one of a pod's claims names them all.
func FirstOfEachStrandedPod(left []v1alpha1.Leftover) []v1alpha1.Leftover {
	var firsts []v1alpha1.Leftover
	seen := map[string]bool{}
	for _, leftover := range left {
		pod := PodName(leftover)
		if leftover.Stranded && !seen[pod] {
			seen[pod] = true
			firsts = append(firsts, leftover)
		}
	}
	return firsts
}
