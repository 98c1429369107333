package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	deathsAMinute = 100
	// The times are short and the limit on records low, so that some minutes reach the state that days would.
	churnWindow  = 20 * time.Second
	churnRecords = 200
)

// turnOver destroys the oldest machines for a minute, and has a new one join for each.
func (r *rig) turnOver(ctx context.Context) error {
	pace := time.NewTicker(time.Minute / deathsAMinute)
	defer pace.Stop()
	for range deathsAMinute {
		<-pace.C
		all := r.fleet.All()
		dead, joiner := all[0], doubles.NewMachine(all[len(all)-1].Number+1)
		r.fleet.Remove(dead.Number)
		r.fleet.Put(joiner)
		silent := fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":"Unknown","reason":"NodeStatusUnknown","lastTransitionTime":%q}]}}`, time.Now().Format(time.RFC3339))
		_, err := r.Clientset.CoreV1().Nodes().PatchStatus(ctx, dead.Name, []byte(silent))
		if err := errors.Join(err, r.createNodes(ctx, []doubles.Machine{joiner}, true)); err != nil {
			return err
		}
	}
	return nil
}

// perDelete returns a function that gives the cloud calls and the API writes for each Node that was deleted from now on.
func (r *rig) perDelete() func() (calls, writes string, err error) {
	before, requests := r.fleet.Calls(), r.audit.follow()
	return func() (string, string, error) {
		sum, err := requests()
		deletes := float64(sum.nodeDeletes)
		return fmt.Sprintf("%.1f", float64(r.fleet.Calls()-before)/deletes), fmt.Sprintf("%.1f", float64(sum.writes)/deletes), err
	}
}

func (r *rig) storedKiB(ctx context.Context) (int, error) {
	var stored corev1.ConfigMapList
	err := r.Client.List(ctx, &stored, client.InNamespace(controlplane.Namespace))
	return stored.Size() >> 10, err
}

func (r *rig) churn(ctx context.Context, out *report) error {
	if err := r.revive(ctx); err != nil {
		return err
	}
	peer, err := r.startPeer(ctx, r.cloud.Secret())
	if err != nil {
		return err
	}
	cost := r.perDelete()
	err = errors.Join(r.turnOver(ctx), sleep(ctx, 10*time.Second))
	peerCalls, peerWrites, costErr := cost()
	peers, footprintErr := peer.footprint(ctx, "peer-churn")
	if peer.Kill(); errors.Join(err, costErr, footprintErr) != nil {
		return errors.Join(err, costErr, footprintErr)
	}

	policy := r.policy("all", v1alpha1.Duration(churnWindow.String()))
	policy.Spec.NotReadyFor, policy.Spec.Limits.DeletionsPerHour = "5s", new(int32(2*60*deathsAMinute))
	ours, err := r.startWith(ctx, r.cloud.Secret(), []*v1alpha1.NodeCleanupPolicy{policy}, fmt.Sprint("--max-records=", churnRecords))
	if err != nil {
		return err
	}
	defer ours.Kill()
	go ours.profileCPU(ctx, "churn")
	var heaps, stored, kept []string
	late := map[types.UID]time.Duration{}
	for minute := range *churnMinutes {
		if minute == 1 {
			// By now as many Nodes go as die.
			cost = r.perDelete()
		}
		err := r.turnOver(ctx)
		used, footprintErr := ours.footprint(ctx, fmt.Sprint("churn-", minute))
		records, recordsErr := r.records(ctx)
		kiB, storedErr := r.storedKiB(ctx)
		if err := errors.Join(err, footprintErr, recordsErr, storedErr); err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(record v1alpha1.NodeCleanup) bool { return record.Status.DeletedAt == nil })
		for _, record := range records {
			late[record.UID] = record.Status.DeletedAt.Sub(record.Status.FirstGoneAt.Add(churnWindow))
		}
		heaps, stored, kept = append(heaps, fmt.Sprintf("%.1f", used.heap)), append(stored, fmt.Sprint(kiB)), append(kept, fmt.Sprint(len(records)))
	}
	if len(late) == 0 {
		return errors.New("no Node was deleted")
	}
	calls, writes, err := cost()
	delays := slices.Collect(maps.Values(late))
	out.note("Under churn: cloud calls for each dead Node", calls, peerCalls)
	out.note("API writes for each dead Node", writes, peerWrites)
	out.note("From the window's end to the delete, median and longest", seconds(median(delays...))+", "+seconds(slices.Max(delays)), "")
	out.note("Live heap after each minute, in MiB", strings.Join(heaps, ", "), fmt.Sprintf("%.1f", peers.heap))
	out.note("Stored memory after each minute, in KiB", strings.Join(stored, ", "), "")
	out.note("Records of deleted Nodes after each minute", strings.Join(kept, ", "), "")
	return err
}
