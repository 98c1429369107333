package lifecycle

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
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
		node, err := NodeToRestore(record, history, now, false)
		if IsRefusal(err) != refused || refused && !strings.Contains(err.Error(), "restore --force") || !refused && node.UID != "" {
			t.Errorf("with the third restore %s ago: got %v, %v", oldest, node, err)
		}
	}
}

func TestRecordWithNoUsableManifestIsRefused(t *testing.T) {
	for _, manifest := range []*runtime.RawExtension{nil, {Raw: []byte(`{}`)}, {Raw: []byte(`{"spec":7}`)}} {
		if _, err := NodeToRestore(&v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{Manifest: manifest}}, nil, time.Time{}, false); !IsRefusal(err) {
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
