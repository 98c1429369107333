package kube

import (
	"bytes"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func recordWithManifest(node *nodes.Node) *storedRecord {
	record := &storedRecord{}
	record.Name = v1alpha1.RecordName(node.Name, node.UID)
	record.ResourceVersion = "1"
	record.Spec = v1alpha1.NodeCleanupSpec{NodeName: node.Name, NodeUID: node.UID}
	record.Status.Manifest = &runtime.RawExtension{Raw: node.Manifest}
	return record
}

func TestACachedRecordHoldsNoManifestAndBorrowsItsNodesOnlyIfThatIsTheSame(t *testing.T) {
	var nodeCache nodes.Cache
	records := newRecordCache(nil, &nodeCache, time.Now)
	object := node("a", "a1")
	summary := nodes.From(object)
	nodeCache.Put(summary)
	_ = recordStore{records}.Add(recordWithManifest(summary))
	if records.Records("a")[0].Status.Manifest != nil {
		t.Error("the cache holds a manifest")
	}
	if manifest := records.Record(summary.Key()).Status.Manifest; manifest == nil || !bytes.Equal(manifest.Raw, summary.Manifest) {
		t.Error("a record that is up to date seems to need a write")
	}

	object.Labels = map[string]string{"rack": "7"}
	nodeCache.Put(nodes.From(object))
	if records.Record(summary.Key()).Status.Manifest != nil {
		t.Error("a record that is out of date seems to need no write")
	}
}

func TestADeletedNodeIsCachedOnlyWhileItsMachineIsLookedFor(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	records := newRecordCache(nil, &nodes.Cache{}, func() time.Time { return now })
	deleteNow := func(name string) nodes.Key {
		summary := nodes.From(node(name, "uid"))
		record := recordWithManifest(summary)
		record.Status.Phase = v1alpha1.PhaseDeleted
		record.Status.DeletedAt = &metav1.MicroTime{Time: now}
		_ = recordStore{records}.Add(record)
		return summary.Key()
	}
	old := deleteNow("old")
	now = now.Add(48 * time.Hour)
	recent := deleteNow("recent")
	if departed := records.Departed(recent); departed == nil || departed.Manifest != nil {
		t.Errorf("the recent Node is cached as %+v", departed)
	}
	if records.Departed(old) != nil {
		t.Error("the old Node is still cached")
	}
	outline := records.Record(old)
	if outline.Status.Phase != v1alpha1.PhaseDeleted || !outline.Status.DeletedAt.Time.Equal(now.Add(-48*time.Hour)) {
		t.Errorf("the old record is cached as %+v", outline)
	}
	if err := records.UpdateStatus(t.Context(), outline); err == nil {
		t.Error("an outline was written over its record")
	}
}
