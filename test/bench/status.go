package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

const (
	statusWithin = 2 * time.Second
	// statusSettles lets the operator finish the writes and events of the holds, which share the cores with the command.
	statusSettles = 30 * time.Second
	// podsPerNode run on each Node that is down.
	podsPerNode = 10
)

// status times the command beside a running operator, while a mass failure holds the NotReady Nodes.
func (r *rig) status(ctx context.Context, out *report) (err error) {
	if err := errors.Join(r.reset(ctx, doubles.Terminated), each(ctx, r.suspects, r.createPods)); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, r.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault), client.GracePeriodSeconds(0)))
	}()
	ours, err := r.startOurs(ctx, r.cloud.Secret(), "20s", func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Limits = v1alpha1.Limits{MassFailurePercent: new(int32(5)), SettleFor: "24h"}
	})
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return s.Phase == v1alpha1.PhaseHeld }); err != nil {
		return err
	}

	measure := fmt.Sprintf("status with %d of %d Nodes down", len(r.suspects), r.size)
	if err := r.timeStatus(ctx, out, measure+", as their holds begin"); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(statusSettles):
	}
	return r.timeStatus(ctx, out, "The same, half a minute later")
}

func (r *rig) timeStatus(ctx context.Context, out *report, measure string) error {
	middle, err := medianOfThree(func() (sweep, error) {
		command, started := exec.CommandContext(ctx, r.Binary, "status", "--kubeconfig", r.Kubeconfig), time.Now()
		output, err := command.CombinedOutput()
		if err != nil || !bytes.Contains(output, fmt.Appendf(nil, "%d will be deleted", len(r.suspects)-1)) || !bytes.Contains(output, []byte("StatefulSet")) {
			return sweep{}, errors.Join(err, fmt.Errorf("status does not show every Node and its pods: %s", output))
		}
		return sweep{took: time.Since(started)}, nil
	})
	if err != nil {
		return err
	}
	out.row(measure, seconds(middle.took), "", "at most "+seconds(statusWithin), outcome(middle.took <= statusWithin))
	return nil
}

func (r *rig) createPods(ctx context.Context, machine doubles.Machine) error {
	for i := range podsPerNode {
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: fmt.Sprint("set-", i), UID: "set", Controller: new(true)}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(owner.Name, "-", machine.Number)},
			Spec:       corev1.PodSpec{NodeName: machine.Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		if i == 0 && machine.Number == r.suspects[0].Number {
			// A StatefulSet's pod holds its Node as Storage, so only one Node has one.
			pod.OwnerReferences = []metav1.OwnerReference{owner}
		}
		if err := r.Client.Create(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}
