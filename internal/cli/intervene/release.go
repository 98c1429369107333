package intervene

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Release undoes our cordons and taints on the named Nodes, or on all if none is named, and hands their Leases back.
// Neither the operator nor its CRDs need be there.
func Release(ctx context.Context, c *kube.Client, names []string, dryRun bool) (*Report, error) {
	report := &Report{DryRun: dryRun, Changes: []Change{}}
	if !dryRun {
		if err := handBackLeases(ctx, c, names); err != nil {
			report.Notes = append(report.Notes, "A Lease that is kept for a deleted Node may be that of a Node which is back: "+err.Error())
		}
	}
	if len(names) == 0 {
		marked, err := markedNames(ctx, c)
		if err != nil {
			return nil, err
		}
		names = marked
	}
	if len(names) == 0 {
		report.Notes = append(report.Notes, "No Node has a cordon or taint of node-cleanup's.")
	}
	for _, name := range names {
		c.Progress("Releasing %s", name)
		report.Changes = append(report.Changes, releaseOne(ctx, c, name, dryRun))
	}

	// The Nodes are free by now, so a failure to find the operator only costs this advice.
	operator, err := c.Operator(ctx)
	isRunning := err == nil && operator.Liveness == kube.Running
	if isRunning && report.Has(Released) {
		report.Notes = append(report.Notes, "The operator is running, and may mark these Nodes again. "+
			"To stop that, run: kubectl annotate ncp --all --overwrite "+v1alpha1.AnnotationPaused+"=true")
	}
	return report, nil
}

// handBackLeases gives the named Nodes, or all, the Leases that were kept under their names. Those would otherwise go with the records.
func handBackLeases(ctx context.Context, c *kube.Client, names []string) error {
	keys, err := c.KeptLeaseKeys(ctx)
	if err != nil || len(keys) == 0 {
		return err
	}
	keptFor := map[string]types.UID{}
	for _, key := range keys {
		if len(names) == 0 || slices.Contains(names, key.Name) {
			keptFor[key.Name] = key.UID
		}
	}
	cluster, err := c.ListNodes(ctx)
	for _, node := range cluster {
		if uid, isKept := keptFor[node.Name]; isKept {
			err = errors.Join(err, c.HandBackLease(ctx, uid, node))
		}
	}
	return err
}

// markedNames returns the names of the Nodes that have a cordon or taint of ours.
func markedNames(ctx context.Context, c *kube.Client) ([]string, error) {
	all, err := c.ListNodes(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range all {
		if node.Marks != (nodes.Marks{}) {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

func releaseOne(ctx context.Context, c *kube.Client, name string, dryRun bool) Change {
	var marks nodes.Marks
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		summary := nodes.From(node)
		marks = summary.Marks
		if dryRun {
			return nil
		}
		_, err = c.Mark(ctx, summary, nodes.Marks{})
		return err
	})
	if err != nil {
		return failure(name, err)
	}
	if marks == (nodes.Marks{}) {
		return Change{Node: name, Result: Unchanged, Message: "it has no cordon or taint of node-cleanup's"}
	}
	return Change{Node: name, Result: Released, Message: describeMarks(marks)}
}

func describeMarks(marks nodes.Marks) string {
	var names []string
	if marks.Cordon {
		names = append(names, "cordon")
	}
	if marks.OutOfService {
		names = append(names, "out-of-service taint")
	}
	if marks.Shutdown {
		names = append(names, "shutdown taint")
	}
	return strings.Join(names, ", ")
}
