package lifecycle

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestOneNameIsRestoredAtMostThreeTimesADay(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	record := &v1alpha1.NodeCleanup{
		Spec:   v1alpha1.NodeCleanupSpec{NodeName: "w1"},
		Status: v1alpha1.NodeCleanupStatus{Manifest: &runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"w1","uid":"old"}}`)}},
	}
	for oldest, refused := range map[time.Duration]bool{23 * time.Hour: true, 25 * time.Hour: false} {
		var history []v1alpha1.NodeCleanup
		for _, age := range []time.Duration{time.Minute, time.Hour, oldest} {
			history = append(history, v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{RestoredAt: &metav1.MicroTime{Time: now.Add(-age)}}})
		}
		node, err := Restoration{Record: record, History: history, Now: now}.Node()
		if IsRefusal(err) != refused || refused && !strings.Contains(err.Error(), "restore --force") || !refused && node.UID != "" {
			t.Errorf("with the third restore %s ago: got %v, %v", oldest, node, err)
		}
	}
}

func TestRecordWithNoUsableManifestIsRefused(t *testing.T) {
	for _, manifest := range []*runtime.RawExtension{nil, {Raw: []byte(`{}`)}, {Raw: []byte(`{"spec":7}`)}} {
		restoration := Restoration{Record: &v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{Manifest: manifest}}}
		if _, err := restoration.Node(); !IsRefusal(err) {
			t.Errorf("%v: got %v", manifest, err)
		}
	}
}

func TestARestoredK3sServerIsToldHowToRejoinEtcd(t *testing.T) {
	for annotation, want := range map[string]string{
		"etcd.k3s.cattle.io/node-name": "/var/lib/rancher/k3s/server/db", "etcd.rke2.cattle.io/node-name": "stop rke2", "k3s.io/hostname": "Ready within seconds",
	} {
		status := v1alpha1.NodeCleanupStatus{Manifest: &runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"s1","annotations":{"` + annotation + `":"s1-1a2b"}}}`)}}
		if MarkRestored(&status, time.Time{}); !strings.Contains(status.Message, want) {
			t.Errorf("%s: got %s", annotation, status.Message)
		}
	}
}

func recordOfW1() *v1alpha1.NodeCleanup {
	manifest := `{"metadata":{"name":"w1"},"spec":{"podCIDRs":["10.244.1.0/24","fd00:1::/64"]}}`
	return &v1alpha1.NodeCleanup{
		Spec:   v1alpha1.NodeCleanupSpec{NodeName: "w1"},
		Status: v1alpha1.NodeCleanupStatus{Manifest: &runtime.RawExtension{Raw: []byte(manifest)}},
	}
}

func TestAnyOverlapOfPodCIDRsClashes(t *testing.T) {
	for other, want := range map[*nodes.Node]bool{
		{Name: "w1"}:                                        true,
		{Name: "w2"}:                                        false,
		{Name: "w2", PodCIDRs: "10.244.2.0/24"}:             false,
		{Name: "w2", PodCIDRs: "10.244.0.0/23"}:             true,
		{Name: "w2", PodCIDRs: "10.244.2.0/24,fd00:1::/64"}: true,
	} {
		restoration := Restoration{Record: recordOfW1(), Cluster: []*nodes.Node{other}}
		if _, err := restoration.Node(); IsRefusal(err) != want {
			t.Errorf("beside %s %s: got %v", other.Name, other.PodCIDRs, err)
		}
	}
}

func TestOnlyANodeThatAnotherControllerWouldDeleteAgainStartsReady(t *testing.T) {
	for reason, want := range map[v1alpha1.Reason]bool{
		v1alpha1.ReasonDeletedByOther: true, v1alpha1.ReasonMachineReturned: false, v1alpha1.ReasonNodeRemoved: false,
	} {
		record := recordOfW1()
		record.Status.Reason, record.Status.ReturnedAt = reason, &metav1.MicroTime{}
		node, err := Restoration{Record: record}.Node()
		if err != nil || nodes.From(node).IsReady() != want || len(node.Status.Allocatable) > 0 {
			t.Errorf("%s: got %+v, %v", reason, node.Status, err)
		}
	}
}
