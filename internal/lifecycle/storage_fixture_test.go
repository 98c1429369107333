package lifecycle_test

import (
	"maps"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// storage is the StatefulSet db, whose three replicas each have the local claims data and wal. The replica db-1 is on the Node.
type storage struct {
	set     *appsv1.StatefulSet
	pods    map[string]*corev1.Pod
	claims  map[string]*corev1.PersistentVolumeClaim
	volumes map[string]*leftovers.Volume

	missingRights []string
	readFailure   error
	// killedAfterOne has the operator die once, between the deletes of a pod's claims.
	killedAfterOne bool
}

func database(f *fixture) {
	f.policy.Spec.KeepRecordsFor = "2h"
	for _, node := range append(slices.Clone(f.others), f.node) {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}}
	for _, template := range []string{"data", "wal"} {
		set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: template}})
	}
	f.storage = &storage{set: set, pods: map[string]*corev1.Pod{}, claims: map[string]*corev1.PersistentVolumeClaim{}, volumes: map[string]*leftovers.Volume{}}
	for name, host := range map[string]string{"db-0": "other-7", "db-1": "worker", "db-2": "other-8"} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "ns", Name: name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
			},
			Spec:   corev1.PodSpec{NodeName: host},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		f.storage.pods[name] = pod
		for _, claim := range []string{"data-" + name, "wal-" + name} {
			f.storage.addClaim(claim, host)
			pod.Spec.Volumes = append(pod.Spec.Volumes, claimVolume(claim))
		}
	}
}

func claimVolume(claim string) corev1.Volume {
	return corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}

func (s *storage) addClaim(name, host string) {
	volume := "pv-" + name
	s.claims[name] = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: volume}}
	s.volumes[volume] = &leftovers.Volume{
		Name: volume, UID: types.UID(volume), StorageClass: "local-path", Claim: types.NamespacedName{Namespace: "ns", Name: name}, ClaimUID: types.UID(name),
		Terms: pinned(corev1.LabelHostname, host),
	}
}

func pinned(key string, values ...string) []corev1.NodeSelectorTerm {
	return []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}}
}

func (f *fixture) otherNodes() []*nodes.Node {
	all := summaries(f.others)
	if f.namesake != nil {
		all = append(all, summary(f.namesake))
	}
	return all
}

func (f *fixture) addInventory(inventory *leftovers.Inventory) {
	if f.storage == nil {
		return
	}
	for _, pod := range f.storage.pods {
		if pod.Spec.NodeName == "worker" {
			inventory.Bound.Add(pod)
		}
	}
	node := f.node
	if node == nil {
		node = f.departed
	}
	for _, volume := range f.storage.volumes {
		if volume.Fits(summary(node)) {
			inventory.Local = append(inventory.Local, volume)
		}
	}
}

// survey has the Node's pods Pending from a minute after its deletion, for as long as their claims exist.
func (f *fixture) survey() *leftovers.Survey {
	survey := &leftovers.Survey{At: f.now, Volumes: f.storage.volumes, Nodes: f.otherNodes()}
	for _, pod := range f.storage.pods {
		if pod.Spec.NodeName == "worker" && f.now.Sub(f.record.Status.DeletedAt.Time) >= minute {
			survey.Pending.Add(pod)
		}
	}
	return survey
}

func (f *fixture) readReplica(pod string) *lifecycle.Replica {
	s := f.storage
	replica := leftovers.Replica{Name: path.Base(pod), Set: s.set, Claims: maps.Clone(s.claims), Volumes: s.volumes, Nodes: f.otherNodes(), Failure: s.readFailure}
	for _, pod := range s.pods {
		replica.Pods = append(replica.Pods, *pod)
	}
	return &lifecycle.Replica{Replica: replica, MissingRights: s.missingRights, Lease: f.lease}
}

func (f *fixture) retainVolumes(pod string) {
	f.noteWrite("retain")
	for _, claim := range leftovers.ClaimsOf(f.record.Status.Leftovers, pod) {
		f.storage.volumes[claim.Volume.Name].IsRetained = true
	}
}

// deleteClaims says whether it got through them all.
func (f *fixture) deleteClaims(pod string) bool {
	for _, claim := range leftovers.ClaimsOf(f.record.Status.Leftovers, pod) {
		if f.storage.claims[claim.Name] == nil {
			continue
		}
		if !f.storage.volumes[claim.Volume.Name].IsRetained || claim.Deletion != v1alpha1.DeletionStarted {
			f.Errorf("%s is deleted before its volume is retained and the record says so", claim.Name)
		}
		f.noteWrite("delete " + claim.Name)
		deleteClaim(claim.Name)(f)
		if f.storage.killedAfterOne {
			f.storage.killedAfterOne = false
			f.reach("restart")
			return false
		}
	}
	return true
}

func deleteClaim(name string) change {
	return func(f *fixture) {
		delete(f.storage.claims, name)
		f.storage.volumes["pv-"+name].IsReleased = true
	}
}
