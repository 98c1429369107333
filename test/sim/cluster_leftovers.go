package sim

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds the reads and writes of engine.Cluster that are about local claims.

const namespace = "db"

var errOtherUID = apierrors.NewConflict(corev1.Resource("objects"), "", errors.New("the UID in the precondition is another object's"))

// inventoryOf returns the pods and volumes that are tied to a Node. They add nothing to its holds, which go by the machine's traits.
func (o *operator) inventoryOf(summary *nodes.Node) leftovers.Inventory {
	var inventory leftovers.Inventory
	for _, v := range o.etcd.volumes {
		usableElsewhere := func(n *nodes.Node) bool { return n.Name != summary.Name && n.IsReady() && v.fits(n) }
		if v.fits(summary) && !slices.ContainsFunc(o.Nodes(), usableElsewhere) {
			inventory.Local = append(inventory.Local, v.summary())
		}
	}
	inventory.Bound = o.podsOn(summary.Name)
	inventory.Unscheduled = o.podsOn("")
	return inventory
}

func (w *world) podsOn(nodeName string) leftovers.Pods {
	var pods leftovers.Pods
	for _, set := range w.etcd.sets {
		for _, r := range set.replicas {
			if r.pod != "" && r.nodeName == nodeName {
				pods.Add(set.podObject(r))
			}
		}
	}
	return pods
}

// SurveyLeftovers leaves out the volumes and Nodes that have nothing to do with those leftovers, as matching them would take most of a play's time.
func (o *operator) SurveyLeftovers(_ context.Context, left []v1alpha1.Leftover) (*leftovers.Survey, error) {
	o.traceCall(apiStream, "SurveyLeftovers", len(left))
	o.leaseIsLast = false
	if o.storageReadsFail > 0 {
		return nil, errUnavailable
	}
	survey := &leftovers.Survey{At: o.Now(), Volumes: map[string]*leftovers.Volume{}, Pending: o.podsOn("")}
	var volumes []*volume
	for _, leftover := range left {
		v := o.etcd.volume(leftover.Volume.Name)
		if v == nil {
			continue
		}
		survey.Volumes[v.name] = v.summary()
		volumes = append(volumes, v)
	}
	survey.Nodes = slices.DeleteFunc(o.Nodes(), func(n *nodes.Node) bool {
		return !slices.ContainsFunc(volumes, func(v *volume) bool { return v.fits(n) })
	})
	return survey, nil
}

func (o *operator) ReadReplica(_ context.Context, pod v1alpha1.LeftoverPod, recordedClaims []string) lifecycle.Replica {
	o.traceCall(apiStream, "ReadReplica", pod.Name)
	o.leaseIsLast = false
	read := leftovers.Replica{Name: pod.Name, RecordedClaims: recordedClaims}
	if o.storageReadsFail > 0 {
		read.Failure = errUnavailable
		return lifecycle.Replica{Replica: read}
	}
	if set := o.etcd.set(pod.Group); set != nil && set.uid != "" {
		read.Set = set.object()
		read.Pods = set.podObjects()
	}
	read.Claims = map[string]*corev1.PersistentVolumeClaim{}
	for _, c := range o.etcd.claims {
		read.Claims[c.objectName] = c.object()
	}
	read.Nodes = o.Nodes()
	o.readVolumes(&read)
	return lifecycle.Replica{Replica: read}
}

// readVolumes also adds a Node that fits one of the volumes, and has yet to reach the cache.
func (o *operator) readVolumes(read *leftovers.Replica) {
	read.Volumes = map[string]*leftovers.Volume{}
	for _, name := range read.VolumesToRead() {
		v := o.etcd.volume(name)
		read.Volumes[name] = v.summary()
		fitting := find(o.etcd.nodes, func(n *node) bool { return v.fits(n.Node) })
		if fitting != nil && !slices.ContainsFunc(read.Nodes, v.fits) {
			read.Nodes = append(read.Nodes, fitting.Node)
		}
	}
}

// claimWrite names one of the writes by which a pod's claims go.
type claimWrite string

const (
	writeRetain      claimWrite = "set a volume to Retain"
	writeFirstClaim  claimWrite = "delete a pod's first claim"
	writeSecondClaim claimWrite = "delete a pod's next claim"
	writeRemovePod   claimWrite = "remove the old pod"
)

// writeStorage is write for a request that a claimAmbush may be waiting for.
func (o *operator) writeStorage(request claimWrite, do func()) error {
	o.springClaimAmbush(request)
	err := o.write(do)
	if err != nil {
		count(&o.tally.Claims.FailedWrites, string(request))
	}
	o.stirControllers()
	return err
}

func (o *operator) RetainVolume(_ context.Context, recorded v1alpha1.LeftoverVolumeRef) error {
	o.traceCall(apiStream, "RetainVolume", recorded.Name)
	v := o.etcd.volume(recorded.Name)
	if v == nil {
		return apierrors.NewNotFound(corev1.Resource("persistentvolumes"), recorded.Name)
	}
	return o.writeStorage(writeRetain, func() {
		o.narrate("the volume of %s is set to Retain", v.claimName)
		v.retained = true
	})
}

func (o *operator) DeleteClaim(_ context.Context, recorded v1alpha1.Leftover) error {
	o.traceCall(apiStream, "DeleteClaim", recorded.Name)
	c := o.etcd.claim(recorded.Name)
	if c == nil {
		return nil
	}
	if c.uid != recorded.UID {
		return errOtherUID
	}
	return o.writeStorage(choose(c.mustFollow, writeSecondClaim, writeFirstClaim), func() {
		o.narrate("the claim %s is deleted by the operator", c.objectName)
		o.auditClaimDelete(c)
		c.deleting = true
		o.etcd.volume(c.volume).givenUp = true
	})
}

func (o *operator) RemovePod(_ context.Context, pod metav1.ObjectMeta) error {
	o.traceCall(apiStream, "RemovePod", pod.Name)
	_, r := o.etcd.replica(pod.Name)
	if r.pod != pod.UID {
		return errOtherUID
	}
	return o.writeStorage(writeRemovePod, func() {
		if o.etcd.named(r.nodeName) != nil {
			o.violate(claimsOfReturned, "the pod %s was removed from %s, which exists", r.name, r.nodeName)
		}
		o.removePod(r)
	})
}

func (v *volume) summary() *leftovers.Volume {
	summary := &leftovers.Volume{
		Name:         v.name,
		UID:          types.UID(v.name),
		StorageClass: v.class,
		Claim:        types.NamespacedName{Namespace: namespace, Name: v.claimName},
		ClaimUID:     v.claimUID,
		IsReleased:   v.released,
		IsRetained:   v.retained,
	}
	requires := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	for _, host := range v.hosts {
		summary.Terms = append(summary.Terms, corev1.NodeSelectorTerm{MatchFields: requires(metav1.ObjectNameField, host)})
	}
	if v.rack != "" {
		summary.Terms = append(summary.Terms, corev1.NodeSelectorTerm{MatchExpressions: requires("pool", v.rack)})
	}
	return summary
}

func (c *claim) object() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: c.objectName, UID: c.uid, DeletionTimestamp: choose(c.deleting, &metav1.Time{Time: epoch}, nil)},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: c.volume},
	}
}

func (s *statefulSet) object() *appsv1.StatefulSet {
	object := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name, UID: s.uid}}
	object.Spec.Replicas = new(int32(s.size))
	for _, plan := range s.claims {
		if !plan.handMade {
			template := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: plan.name}}
			object.Spec.VolumeClaimTemplates = append(object.Spec.VolumeClaimTemplates, template)
		}
	}
	return object
}

func (s *statefulSet) podObjects() []corev1.Pod {
	var pods []corev1.Pod
	for _, r := range s.replicas {
		if r.pod != "" {
			pods = append(pods, *s.podObject(r))
		}
	}
	return pods
}

func (s *statefulSet) podObject(r *replica) *corev1.Pod {
	// Other projects have a kind of the same name.
	apiVersion := choose(s.foreign, "example.com/v1", "apps/v1")
	owner := metav1.OwnerReference{APIVersion: apiVersion, Kind: "StatefulSet", Name: s.name, UID: s.uid, Controller: new(true)}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.name, UID: r.pod, OwnerReferences: []metav1.OwnerReference{owner}}}
	pod.Spec.NodeName = r.nodeName
	for _, plan := range s.claims {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: plan.nameFor(r)}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: source})
	}
	if r.ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}
