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

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// plan times the command with half as many dead Nodes as live ones, and then with as many. The default rate limit queues them.
func (r *rig) plan(ctx context.Context, out *report) error {
	policy := r.policy("all", "")
	policy.Spec.Limits = v1alpha1.Limits{MassFailurePercent: new(int32(100))}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: "hcloud"}, Data: r.cloud.Secret()}
	if err := errors.Join(r.revive(ctx), r.Client.Create(ctx, secret), r.Client.Create(ctx, policy)); err != nil {
		return err
	}
	var dead []doubles.Machine
	for _, count := range []int{r.size / 2, r.size} {
		had := len(dead)
		for len(dead) < count {
			dead = append(dead, doubles.NewMachine(1_000_000+len(dead)))
		}
		if err := r.createNodes(ctx, dead[had:], false); err != nil {
			return err
		}
		middle, err := medianOfThree(func() (sweep, error) {
			command, started := exec.CommandContext(ctx, r.Binary, "plan", "--kubeconfig", r.Kubeconfig), time.Now()
			output, err := command.CombinedOutput()
			if err != nil || !bytes.Contains(output, []byte(" deleted, 0 held")) {
				return sweep{}, errors.Join(err, fmt.Errorf("plan does not foresee every delete: %s", output[max(len(output)-1000, 0):]))
			}
			return sweep{took: time.Since(started), footprint: footprint{cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime()}}, nil
		})
		if err != nil {
			return err
		}
		out.note(fmt.Sprintf("plan with %d dead Nodes, and its CPU time", count), seconds(middle.took)+", "+seconds(middle.cpu), "")
	}
	return nil
}
