package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
)

const (
	manyBMCs   = 500
	bmcLatency = 2 * time.Second
	// renewEvery is the kubelet's pace.
	renewEvery = 10 * time.Second
)

// bmcs measures from the operator's start until its policy reports a remembered BMC for every Node.
func (r *rig) bmcs(ctx context.Context, out *report) error {
	if err := r.revive(ctx); err != nil {
		return err
	}
	r.fleet.SetLatency(bmcLatency)
	site := redfishdouble.Start(r.fleet)
	defer site.Close()
	secret := site.Secret()
	machines := slices.Clone(r.fleet.All())
	if err := each(ctx, machines, r.createLease); err != nil {
		return err
	}
	// A machine is remembered only once its Node has shown life since the answer.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(r.renewLeases(ctx, machines)) }()

	started := time.Now()
	ours, err := r.startOurs(ctx, secret, "", func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Sources = []v1alpha1.Source{{Redfish: &v1alpha1.RedfishSource{Credential: spec.Sources[0].HCloud.Credential}}}
	})
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitIdentified(ctx, manyBMCs); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	took := time.Since(started)
	used, err := ours.footprint(ctx, "bmcs")
	out.row("Time to remember 500 BMCs that each take 2 s to answer", seconds(took), "", "at most 60 s", outcome(took <= time.Minute))
	out.note("Calls and peak RSS, likewise", fmt.Sprintf("%d, %.0f MiB", r.fleet.Calls(), used.peakRSS), "")
	return err
}

func (r *rig) createLease(ctx context.Context, machine doubles.Machine) error {
	return client.IgnoreAlreadyExists(r.Client.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: machine.Name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(40))},
	}))
}

// renewLeases plays the machines' kubelets, until a write fails or the context ends.
func (r *rig) renewLeases(ctx context.Context, machines []doubles.Machine) error {
	leases := r.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	for {
		next := time.Now().Add(renewEvery)
		err := each(ctx, machines, func(ctx context.Context, machine doubles.Machine) error {
			patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
			_, err := leases.Patch(ctx, machine.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
		if err := errors.Join(err, sleep(ctx, time.Until(next))); err != nil {
			return err
		}
	}
}
