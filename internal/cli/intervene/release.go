package intervene

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Release undoes our cordons and taints on the named Nodes, or on all if none is named. It needs neither the operator nor its CRDs.
func Release(ctx context.Context, c *kube.Client, names []string, dryRun bool) (*Report, error) {
	report := &Report{DryRun: dryRun, Changes: []Change{}}
	if len(names) == 0 {
		all, err := c.ListNodes(ctx)
		if err != nil {
			return nil, err
		}
		for _, node := range all {
			if node.Marks != (nodes.Marks{}) {
				names = append(names, node.Name)
			}
		}
	}
	if len(names) == 0 {
		report.Notes = []string{"No Node has a cordon or taint of node-cleanup's."}
	}
	for _, name := range names {
		c.Progress("Releasing %s", name)
		report.Changes = append(report.Changes, releaseOne(ctx, c, name, dryRun))
	}
	// The Nodes are free by now, and this is only advice.
	if operator, err := c.Operator(ctx); err == nil && operator.Liveness == kube.Running && report.Has(Released) {
		report.Notes = append(report.Notes, "The operator is running, and may mark these Nodes again. To stop that, run: kubectl annotate ncp --all --overwrite "+v1alpha1.AnnotationPaused+"=true")
	}
	return report, nil
}

func releaseOne(ctx context.Context, c *kube.Client, name string, dryRun bool) Change {
	var marks nodes.Marks
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		summary := nodes.From(node)
		if marks = summary.Marks; !dryRun {
			_, err = c.Mark(ctx, summary, nodes.Marks{})
		}
		return err
	})
	if err != nil {
		return failure(name, err)
	}
	var undone []string
	for _, mark := range []struct {
		set  bool
		name string
	}{{marks.Cordon, "cordon"}, {marks.OutOfService, "out-of-service taint"}, {marks.Shutdown, "shutdown taint"}} {
		if mark.set {
			undone = append(undone, mark.name)
		}
	}
	if len(undone) == 0 {
		return Change{Node: name, Result: Unchanged, Message: "it has no cordon or taint of node-cleanup's"}
	}
	return Change{Node: name, Result: Released, Message: strings.Join(undone, ", ")}
}

// StopOperator keeps the operator from marking again what a release undoes.
func StopOperator(ctx context.Context, c *kube.Client) error {
	operator, err := c.Operator(ctx)
	if err == nil && operator.Deployment != "" {
		_, err = c.Clientset.AppsV1().Deployments(operator.Namespace).Patch(ctx, operator.Deployment, types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{}, "scale")
	}
	if err != nil {
		return fmt.Errorf("stopping the operator: %w", err)
	}
	// A standby may lead for a moment before it too is stopped, so the Lease must stay free for a while.
	const freePolls = 5
	free := 0
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		operator, err := c.Operator(ctx)
		c.Progress("Waiting for the operator to stop")
		if free++; operator.Leader != "" {
			free = 0
		}
		return free == freePolls, err
	})
}
