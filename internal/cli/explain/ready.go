package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// readAboutReadyNode leaves out what the user may not read.
func (f *facts) readAboutReadyNode(ctx context.Context, c *kube.Client) (err error) {
	if f.cluster, err = c.ListNodes(ctx); err == nil {
		store := &kube.MemoryStore{Clientset: c.Clientset, Namespace: f.operator.Namespace, Memory: &existence.Memory{}}
		if err = store.Load(ctx, kube.Elsewhere{}); err == nil {
			f.memory = store.Memory
		}
	}
	if err == nil || apierrors.IsForbidden(err) {
		f.workload, err = c.Workload(ctx, f.node)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// ifItDied names a Ready Node's machine, and says what would follow if that alone were destroyed now.
func (f facts) ifItDied(r *Report, p *policy.Policy) {
	if f.memory == nil {
		r.Warnings = append(r.Warnings, "You may not read the Nodes or the operator's memory, so the Node's machine is left out.")
		return
	}
	hasSource := func(kind string) bool {
		return slices.ContainsFunc(p.Spec.Sources, func(s v1alpha1.Source) bool { have, _ := registry.Describe(s); return have == kind })
	}
	evidence, outcome := v1alpha1.EvidencePresumed, "No machine is remembered for it, so a source could only presume it gone. Then it"
	times := &p.Times
	if machine := f.memory.Recall(f.cluster).Machine(f.node); machine != nil {
		r.Machine, evidence, outcome = machine.Machine, v1alpha1.EvidenceAbsent, "Once "+machine.Kind+" confirms that, it"
		times = cmp.Or(p.FastTrack, times)
	} else if kind := registry.KindFor(f.node); hasSource(kind) && !existence.HasNoNativeID(f.node) {
		evidence, outcome = v1alpha1.EvidenceAbsent, "No machine is remembered for it, so it needs another Ready Node as a witness. Once "+kind+" confirms that, it"
	}
	others := slices.DeleteFunc(slices.Clone(f.cluster), func(node *nodes.Node) bool { return node.UID == f.node.UID })
	state, _ := (&lifecycle.ClusterState{}).Next(f.now, others, nil, &lifecycle.Deletions{})
	holds := lifecycle.HoldsIfGone(lifecycle.Snapshot{
		Now: f.now, Node: f.node, Policy: p, Rivals: r.Rivals, Workload: f.workload, ClusterState: state, Deletions: &lifecycle.Deletions{},
	}, evidence)
	switch {
	case len(holds) > 0:
		r.IfDestroyed = fmt.Sprintf("%s would be held by %s.", outcome, text.Join(v1alpha1.HoldNames(holds)))
	case hasSource("talos") && f.node.Talos && times != p.FastTrack || hasSource("lease"):
		r.IfDestroyed = outcome + " would be deleted, after the time-out of the talos or lease source."
	default:
		r.IfDestroyed = fmt.Sprintf("%s would be deleted, about %s after it became NotReady.", outcome, duration.HumanDuration(times.NotReadyFor+times.GraceWindow))
	}
}
