package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	// mostRecords is the default of --max-records.
	mostRecords = 10000
	// recordsApart spreads that many deletions over most of the week for which their records are kept.
	recordsApart = time.Minute
	// maxRecordsRSS is the memory request of the manifests, in MiB.
	maxRecordsRSS = 128
)

// fullRecords restarts the operator with as many records as it keeps, each modelled on one that a sweep left.
// The machines of the last day's are still looked for.
func (r *rig) fullRecords(ctx context.Context, out *report) error {
	// A few Nodes are enough for models.
	few := *r
	few.suspects = r.suspects[:min(len(r.suspects), 10)]
	if _, err := few.oursSweep(ctx); err != nil {
		return err
	}
	left, err := r.records(ctx)
	if err := errors.Join(err, r.revive(ctx)); err != nil {
		return err
	}
	firstDeparted := r.suspects[len(r.suspects)-1].Number + r.size
	departed := make([]doubles.Machine, mostRecords)
	for i := range departed {
		departed[i] = doubles.NewMachine(firstDeparted + i)
	}
	err = each(ctx, departed, func(ctx context.Context, machine doubles.Machine) error {
		model := left[machine.Number%len(left)].DeepCopy()
		record := &v1alpha1.NodeCleanup{Spec: model.Spec}
		record.Spec.NodeName, record.Spec.NodeUID = machine.Name, uuid.NewUUID()
		record.ObjectMeta = metav1.ObjectMeta{Name: v1alpha1.RecordName(machine.Name, record.Spec.NodeUID), Labels: model.Labels}
		if err := r.Client.Create(ctx, record); err != nil {
			return err
		}
		record.Status = model.Status
		record.Status.DeletedAt = &metav1.MicroTime{Time: time.Now().Add(-time.Duration(machine.Number-firstDeparted) * recordsApart)}
		node := r.node(machine, false)
		node.UID = record.Spec.NodeUID
		record.Status.Manifest.Raw = nodes.Manifest(node)
		return r.Client.Status().Update(ctx, record)
	})
	if err != nil {
		return err
	}
	if err := dropFromPageCache(ctx, r.Binary); err != nil {
		return err
	}
	ours, err := r.startOurs(ctx, r.cloud.Secret(), "")
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitIdentified(ctx, r.size); err != nil {
		return err
	}
	used, err := ours.footprint(ctx, "records")
	kept, recordsErr := r.records(ctx)
	measure := fmt.Sprintf("Live heap and peak RSS, with %d records of deleted Nodes that had %d labels", len(kept), r.labels)
	out.row(measure, fmt.Sprintf("%.1f MiB, %.0f MiB", used.heap, used.peakRSS), "", fmt.Sprint("an RSS of at most ", maxRecordsRSS), outcome(used.peakRSS <= maxRecordsRSS))
	return errors.Join(err, recordsErr)
}

// dropFromPageCache has a binary read from the disk when it next runs. Linux may keep a file that the linker has just
// written in large pages, and then counts up to 20 MiB of code that never runs in the RSS.
func dropFromPageCache(ctx context.Context, path string) error {
	if err := exec.CommandContext(ctx, "sync", path).Run(); err != nil {
		return fmt.Errorf("syncing %s: %w", path, err)
	}
	if err := exec.CommandContext(ctx, "dd", "if="+path, "iflag=nocache", "count=0").Run(); err != nil {
		return fmt.Errorf("dropping %s from the page cache: %w", path, err)
	}
	return nil
}
