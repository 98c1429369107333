package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// mostRecords is the default of --max-records.
const mostRecords = 10000

// fullRecords restarts the operator with as many records as it keeps, each a copy of one that a sweep left.
func (r *rig) fullRecords(ctx context.Context, out *report) error {
	if _, err := r.oursSweep(ctx); err != nil {
		return err
	}
	left, err := r.records(ctx)
	if err := errors.Join(err, r.revive(ctx)); err != nil {
		return err
	}
	departed := make([]doubles.Machine, mostRecords)
	for i := range departed {
		departed[i] = doubles.NewMachine(r.size + 1 + i)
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
		record.Status.DeletedAt = &metav1.MicroTime{Time: time.Now().Add(-48 * time.Hour)}
		return r.Client.Status().Update(ctx, record)
	})
	if err != nil {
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
	out.note(fmt.Sprintf("Live heap and peak RSS, with %d records of deleted Nodes", len(kept)), fmt.Sprintf("%.1f MiB, %.0f MiB", used.heap, used.peakRSS), "")
	return errors.Join(err, recordsErr)
}
