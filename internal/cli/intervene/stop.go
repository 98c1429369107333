package intervene

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"nodecleanup.dev/node-cleanup/internal/kube"
)

// StopOperator keeps the operator from marking again what a release undoes.
func StopOperator(ctx context.Context, c *kube.Client) error {
	if err := scaleToZero(ctx, c); err != nil {
		return fmt.Errorf("stopping the operator: %w", err)
	}
	return waitForNoLeader(ctx, c)
}

func scaleToZero(ctx context.Context, c *kube.Client) error {
	operator, err := c.Operator(ctx)
	if err != nil {
		return err
	}
	if operator.Deployment == "" {
		return nil
	}
	deployments := c.Clientset.AppsV1().Deployments(operator.Namespace)
	patch := []byte(`{"spec":{"replicas":0}}`)
	_, err = deployments.Patch(ctx, operator.Deployment, types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
	return err
}

func waitForNoLeader(ctx context.Context, c *kube.Client) error {
	const (
		// A standby may lead for a moment before it too is stopped, so the Lease must be free at several polls in a row.
		requiredFreePolls = 5
		pollAtOnce        = true
	)
	freePolls := 0
	return wait.PollUntilContextCancel(ctx, time.Second, pollAtOnce, func(ctx context.Context) (bool, error) {
		operator, err := c.Operator(ctx)
		c.Progress("Waiting for the operator to stop")
		if err != nil {
			return false, err
		}
		if operator.Leader == "" {
			freePolls++
		} else {
			freePolls = 0
		}
		return freePolls == requiredFreePolls, nil
	})
}
