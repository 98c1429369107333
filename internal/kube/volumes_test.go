package kube

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const diskID = "openebs.io/nodeid"

// host returns a Node with its hostname label, and with more labels as pairs of key and value.
func host(name string, ready corev1.ConditionStatus, pairs ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	for pair := range slices.Chunk(pairs, 2) {
		node.Labels[pair[0]] = pair[1]
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	return node
}

func labelIn(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func allOf(requirements ...corev1.NodeSelectorRequirement) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: requirements}
}

func volumeFor(terms ...corev1.NodeSelectorTerm) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	return volume
}

func onHostDisk(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/data"}
	return volume
}

func localVolumesOf(t *testing.T, c *Client, node *corev1.Node) []string {
	t.Helper()
	workload, err := c.Workload(t.Context(), nodes.From(node))
	if err != nil {
		t.Fatal(err)
	}
	return workload.LocalVolumes
}

func TestAVolumeIsLocalIfItFitsTheNodeAndNoOtherCanUseIt(t *testing.T) {
	const csiZone, hcloudLocation = "topology.ebs.csi.aws.com/zone", "csi.hetzner.cloud/location"
	dead := host("dead", corev1.ConditionUnknown, corev1.LabelHostname, "dead-host", diskID, "shelf-seven", "rack", "r1", "pool", "fast",
		corev1.LabelTopologyZone, "lonely", csiZone, "lonely", hcloudLocation, "fsn1", corev1.LabelOSStable, "linux")
	neighbour := host("neighbour", corev1.ConditionTrue, diskID, "shelf-eight", "rack", "r1")
	hasPool := corev1.NodeSelectorRequirement{Key: "pool", Operator: corev1.NodeSelectorOpExists}
	byName := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{labelIn("metadata.name", "dead")}}
	byNeighboursName := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{labelIn("metadata.name", "neighbour")}}
	for name, test := range map[string]struct {
		volume *corev1.PersistentVolume
		other  *corev1.Node
		local  bool
	}{
		"a driver's own id for the host":              {volume: volumeFor(allOf(labelIn(diskID, "shelf-seven"))), local: true},
		"the hostname label":                          {volume: volumeFor(allOf(labelIn(corev1.LabelHostname, "dead-host"))), local: true},
		"the Node's name as a field":                  {volume: volumeFor(byName), local: true},
		"the Node's name in a label that it lost":     {volume: volumeFor(allOf(labelIn("topology.topolvm.io/node", "dead"))), local: true},
		"its zone and its id":                         {volume: volumeFor(allOf(labelIn(csiZone, "lonely"), labelIn(diskID, "shelf-seven"))), local: true},
		"its rack and its id":                         {volume: volumeFor(allOf(labelIn("rack", "r1"), labelIn(diskID, "shelf-seven"))), local: true},
		"its id in another rack":                      {volume: volumeFor(allOf(labelIn(diskID, "shelf-seven"), labelIn("rack", "r2")))},
		"another host's id":                           {volume: volumeFor(allOf(labelIn(diskID, "shelf-nine")))},
		"its id under another key":                    {volume: volumeFor(allOf(labelIn("example.com/shelf", "shelf-seven")))},
		"a rack that it shares":                       {volume: volumeFor(allOf(labelIn("rack", "r1")))},
		"a zonal disk in a zone with one Node":        {volume: volumeFor(allOf(labelIn(corev1.LabelTopologyZone, "lonely")))},
		"the same under a driver's own key":           {volume: volumeFor(allOf(labelIn(csiZone, "lonely"), labelIn(corev1.LabelOSStable, "linux")))},
		"the same in a location":                      {volume: volumeFor(allOf(labelIn(hcloudLocation, "fsn1")))},
		"the host's disk, pinned by its zone":         {volume: onHostDisk(volumeFor(allOf(labelIn(corev1.LabelTopologyZone, "lonely")))), local: true},
		"the host's disk, pinned by a label's key":    {volume: onHostDisk(volumeFor(allOf(hasPool))), local: true},
		"a network volume for any Node of a pool":     {volume: volumeFor(allOf(hasPool))},
		"a disk that a Ready Node has too":            {volume: onHostDisk(volumeFor(allOf(hasPool))), other: host("twin", corev1.ConditionTrue, "pool", "slow")},
		"replicas, one on a Ready Node":               {volume: volumeFor(allOf(labelIn(corev1.LabelHostname, "dead-host", "neighbour")))},
		"replicas with a term each":                   {volume: volumeFor(byName, byNeighboursName)},
		"replicas, all on silent Nodes":               {volume: volumeFor(allOf(labelIn(corev1.LabelHostname, "dead-host", "silent"))), other: host("silent", corev1.ConditionUnknown), local: true},
		"a Ready Node that has taken the disk's id":   {volume: volumeFor(allOf(labelIn(diskID, "shelf-seven"))), other: host("heir", corev1.ConditionTrue, diskID, "shelf-seven")},
		"a Ready namesake, whose disk may be empty":   {volume: volumeFor(allOf(labelIn(corev1.LabelHostname, "dead-host"))), other: host("dead-2", corev1.ConditionTrue, corev1.LabelHostname, "dead-host"), local: true},
		"a zone that happens to have the Node's name": {volume: volumeFor(allOf(labelIn(csiZone, "dead"))), other: host("zoned", corev1.ConditionTrue, csiZone, "dead")},
		"no affinity":                                 {volume: onHostDisk(&corev1.PersistentVolume{})},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := []*corev1.Node{dead, neighbour}
			if test.other != nil {
				cluster = append(cluster, test.other)
			}
			objects := []runtime.Object{test.volume}
			operator := clientOf(test.volume)
			for _, node := range cluster {
				objects = append(objects, node)
				operator.seen.Put(nodes.From(node))
			}
			for who, c := range map[string]*Client{"the operator": operator, "a command": clientOf(objects...)} {
				got := localVolumesOf(t, c, dead)
				if test.local != slices.Equal(got, []string{"the local PersistentVolume data"}) {
					t.Errorf("%s finds %q", who, got)
				}
			}
		})
	}
}

func TestAReadyNodeIsNoOtherUserOfItsOwnVolume(t *testing.T) {
	ready := host("ready", corev1.ConditionTrue, diskID, "shelf-seven")
	c := clientOf(ready, volumeFor(allOf(labelIn(diskID, "shelf-seven"))))
	if got := localVolumesOf(t, c, ready); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestAUserWhoMayNotListNodesStillSeesLocalVolumes(t *testing.T) {
	c := clientOf(volumeFor(allOf(labelIn(diskID, "shelf-seven"))))
	c.Clientset.(*fake.Clientset).PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no such right"))
	})
	if got := localVolumesOf(t, c, host("dead", corev1.ConditionUnknown, diskID, "shelf-seven")); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestThousandsOfNodesShareOneListAndMeetOnlyTheirOwnVolumes(t *testing.T) {
	const count = 5000
	var cluster []*corev1.Node
	var objects []runtime.Object
	for i := range count {
		id := fmt.Sprint("shelf-", i)
		node := host(fmt.Sprint("node-", i), corev1.ConditionTrue, diskID, id, "rack", "r1", corev1.LabelTopologyZone, "a")
		local := volumeFor(allOf(labelIn("rack", "r1"), labelIn(diskID, id)))
		local.Name = id
		zonal := volumeFor(allOf(labelIn(corev1.LabelTopologyZone, "a")))
		zonal.Name = "zonal-" + id
		cluster = append(cluster, node)
		objects = append(objects, node, local, zonal)
	}
	c := clientOf(objects...)
	for _, node := range cluster {
		got := localVolumesOf(t, c, node)
		if !slices.Equal(got, []string{"the local PersistentVolume " + node.Labels[diskID]}) {
			t.Fatalf("%s has %q", node.Name, got)
		}
	}
	if requests := len(c.Clientset.(*fake.Clientset).Actions()); requests != count+4 {
		t.Errorf("made %d requests, want one for each Node's pods and four lists", requests)
	}
}
