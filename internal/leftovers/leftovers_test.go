package leftovers_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var (
	deletion = leftovers.Deletion{NodeName: "w1", NodeUID: "deleted", At: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	deleted  = &nodes.Node{Name: "w1", Labels: nodes.NewLabels(map[string]string{
		corev1.LabelHostname: "w1", corev1.LabelTopologyZone: "w1", "openebs.io/nodeid": "shelf-seven", "rack": "r1", "example.com/box": "w1",
		"topology.topolvm.io/node": "w1", "storage-node": "true",
	})}
)

func term(key string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

func TestOnlyAnAffinityThatNamesTheHostPinsAVolume(t *testing.T) {
	type terms = []corev1.NodeSelectorTerm
	anyHost := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}}}
	for name, test := range map[string]struct {
		terms terms
		want  bool
	}{
		"local-path and local":     {terms{term(corev1.LabelHostname, "w1")}, true},
		"OpenEBS":                  {terms{term("openebs.io/nodeid", "shelf-seven")}, true},
		"the name under any key":   {terms{term("example.com/box", "w1")}, true},
		"the name as a field":      {terms{{MatchFields: term("metadata.name", "w1").MatchExpressions}}, true},
		"TopoLVM":                  {terms{term("topology.topolvm.io/node", "w1")}, true},
		"a kind of Node":           {terms{term("storage-node", "true")}, false},
		"no affinity":              {nil, false},
		"a shared file system":     {terms{anyHost}, false},
		"a rack with one Node":     {terms{term("rack", "r1")}, false},
		"a zone named like a Node": {terms{term(corev1.LabelTopologyZone, "w1")}, false},
		"two hosts":                {terms{term(corev1.LabelHostname, "w1", "w2")}, false},
		"two terms":                {terms{term(corev1.LabelHostname, "w1"), term(corev1.LabelHostname, "w2")}, false},
	} {
		if got := (&leftovers.Volume{Terms: test.terms}).IsPinnedTo(deleted); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestEachLeftoverHasItsCommandAndGoesOnceItIsPutRight(t *testing.T) {
	claim := types.NamespacedName{Namespace: "ns", Name: "data"}
	withClaim := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}}
	releaseVolume := func(s *leftovers.Survey) { s.Volumes["pv"].IsReleased = true }
	type storage uint8
	const (
		none storage = iota
		local
		attached
	)
	for name, test := range map[string]struct {
		name                string
		labels, annotations map[string]string
		spec                corev1.PodSpec
		storage             storage
		advice              string
		putRight            func(*leftovers.Survey)
	}{
		"a Deployment's claim": {spec: withClaim, storage: local, advice: "delete pvc data. That gives up the data on the Node's disk. Nothing makes a new claim", putRight: releaseVolume},
		"CloudNativePG": {
			name: "my-pg-2", labels: map[string]string{"cnpg.io/cluster": "my-pg"}, spec: withClaim, storage: local,
			advice: "kubectl cnpg destroy -n ns my-pg 2.", putRight: releaseVolume,
		},
		"CloudNativePG's job": {
			name: "my-pg-2-join-x7k2p", labels: map[string]string{"cnpg.io/cluster": "my-pg"}, spec: withClaim, storage: local,
			advice: "kubectl cnpg destroy -n ns my-pg 2.", putRight: releaseVolume,
		},
		"Strimzi": {
			labels: map[string]string{"strimzi.io/cluster": "kafka"}, spec: withClaim, storage: local, advice: "annotate pod pod strimzi.io/delete-pod-and-pvc=true",
			putRight: func(s *leftovers.Survey) { s.Volumes["pv"].UID = "another" },
		},
		"an attachment": {
			spec: withClaim, storage: attached, advice: "The pod ns/pod is Pending, as it needs the VolumeAttachment csi-1", putRight: func(s *leftovers.Survey) { s.Attachments = nil },
		},
		"Longhorn": {
			labels: map[string]string{"app": "longhorn-manager"}, advice: "kubectl -n ns delete nodes.longhorn.io w1", putRight: func(s *leftovers.Survey) { s.LonghornIsGone = true },
		},
		"Rook": {
			labels: map[string]string{"app": "rook-ceph-osd", "ceph-osd-id": "3"}, spec: corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "w1"}},
			advice:   "is Pending, as it needs the Ceph OSD 3. Once Ceph has rebalanced, run: kubectl rook-ceph -n ns rook purge-osd 3",
			putRight: func(s *leftovers.Survey) { s.Pending = leftovers.Pods{} },
		},
		"kubeadm": {
			annotations: map[string]string{"kubeadm.kubernetes.io/etcd.advertise-client-urls": "https://192.0.2.1:2379"}, advice: "member remove ID",
			putRight: func(s *leftovers.Survey) { s.Nodes = []*nodes.Node{deleted} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: cmp.Or(test.name, "pod"), Labels: test.labels, Annotations: test.annotations}, Spec: test.spec}
			volume := &leftovers.Volume{Name: "pv", UID: "pv", Claim: claim, ClaimUID: "data", Terms: []corev1.NodeSelectorTerm{term(corev1.LabelHostname, "w1")}}
			inventory := &leftovers.Inventory{Volumes: map[string]*leftovers.Volume{"pv": volume}}
			inventory.Bound.Add(pod)
			switch test.storage {
			case local:
				inventory.Local = []*leftovers.Volume{volume}
			case attached:
				inventory.Attachments = []leftovers.Attachment{{Name: "csi-1", UID: "csi-1", Volume: "pv"}}
			}
			left, _ := leftovers.Bound("w1", inventory.Take(deleted), inventory.TakeAttachments())

			survey := &leftovers.Survey{At: deletion.At.Add(time.Hour), Volumes: inventory.Volumes, Attachments: map[types.UID]bool{"csi-1": true}}
			survey.Nodes = []*nodes.Node{{Name: "new", ControlPlane: true, Health: nodes.Ready, Created: deletion.At.Add(time.Minute)}}
			survey.Pending.Add(pod)
			left = survey.Review(left, deletion)
			if len(left) != 1 || !strings.Contains(leftovers.Advice(left[0]), test.advice) {
				t.Fatalf("got %+v, want one with %q", left, test.advice)
			}
			test.putRight(survey)
			if left = survey.Review(left, deletion); len(left) > 0 {
				t.Errorf("once it is put right, got %+v", left)
			}
		})
	}
}

// podWithClaim returns a pod that mounts the claim ns/data, and a local volume that is bound to that.
func podWithClaim(name string) (*corev1.Pod, *leftovers.Volume) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: source}}}}
	return pod, &leftovers.Volume{
		Name: "pv", UID: "pv", Claim: types.NamespacedName{Namespace: "ns", Name: "data"}, ClaimUID: "data",
		Terms: []corev1.NodeSelectorTerm{term(corev1.LabelHostname, "w1")},
	}
}

func TestAClaimStaysItsReplicasWhenAnotherPodMountsItToo(t *testing.T) {
	replica, volume := podWithClaim("db-1")
	replica.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", Controller: new(true)}}
	backup, _ := podWithClaim("nightly-backup")
	inventory := &leftovers.Inventory{Local: []*leftovers.Volume{volume}}
	inventory.Bound.Add(replica)
	inventory.Bound.Add(backup)

	survey := &leftovers.Survey{At: deletion.At.Add(time.Hour), Volumes: map[string]*leftovers.Volume{"pv": volume}}
	survey.Pending.Add(backup)
	left := survey.Review(inventory.Take(deleted), deletion)
	if len(left) != 1 || leftovers.PodName(left[0]) != "ns/db-1" {
		t.Errorf("got %+v, want the claim of ns/db-1", left)
	}
}

func TestTheClaimOfAnOSDGoesWithItsPurge(t *testing.T) {
	pod, volume := podWithClaim("rook-ceph-osd-3-abc")
	pod.Labels = map[string]string{"app": "rook-ceph-osd", "ceph-osd-id": "3"}
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "w1"}
	inventory := &leftovers.Inventory{Local: []*leftovers.Volume{volume}}
	inventory.Bound.Add(pod)

	survey := &leftovers.Survey{At: deletion.At.Add(time.Hour), Volumes: map[string]*leftovers.Volume{"pv": volume}}
	survey.Pending.Add(pod)
	left := survey.Review(inventory.Take(deleted), deletion)
	if len(left) != 2 || left[0].Fix != left[1].Fix || !strings.Contains(left[0].Fix, "purge-osd 3") {
		t.Errorf("got %+v, want the claim and the OSD, both with the purge", left)
	}
}
