package explain

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// explainIfDestroyed names a Ready Node's machine, and says what would follow if that machine alone were destroyed now.
func (f facts) explainIfDestroyed(r *Report, p *policy.Policy) {
	if f.memory == nil {
		r.Warnings = append(r.Warnings, "You may not read the Nodes or the operator's memory, so the Node's machine is left out.")
		return
	}

	// opening is the start of a sentence about the Node, which the outcome completes.
	var opening string
	var evidence v1alpha1.Evidence
	machine := f.memory.Recall(f.cluster).Machine(f.node)
	kind := registry.KindFor(f.node)
	switch {
	case machine != nil:
		r.Machine = machine.Machine
		evidence = v1alpha1.EvidenceAbsent
		opening = "Once " + machine.Kind + " confirms that, it"
	case hasSource(p, kind) && !existence.HasNoNativeID(f.node):
		evidence = v1alpha1.EvidenceAbsent
		opening = "No machine is remembered for it, so it needs another Ready Node as a witness. Once " + kind + " confirms that, it"
	default:
		evidence = v1alpha1.EvidencePresumed
		opening = "No machine is remembered for it, so a source could only presume it gone. Then it"
	}

	holds := f.holdsIfGone(p, r.Rivals, evidence)
	if len(holds) > 0 {
		r.IfDestroyed = fmt.Sprintf("%s would be held by %s.", opening, text.Join(v1alpha1.HoldNames(holds)))
		return
	}
	onFastTrack := machine != nil && p.FastTrack != nil
	waitsForTalos := hasSource(p, "talos") && f.node.Talos && !onFastTrack
	if waitsForTalos || hasSource(p, "lease") {
		r.IfDestroyed = opening + " would be deleted, after the time-out of the talos or lease source."
		return
	}
	times := p.Times
	if onFastTrack {
		times = *p.FastTrack
	}
	wait := duration.HumanDuration(times.NotReadyFor + times.GraceWindow)
	r.IfDestroyed = fmt.Sprintf("%s would be deleted, about %s after it became NotReady.", opening, wait)
}

// holdsIfGone returns the holds that the Node would have if its machine were gone, and the other Nodes stayed as they are.
func (f facts) holdsIfGone(p *policy.Policy, rivals []string, evidence v1alpha1.Evidence) []v1alpha1.HoldDetail {
	others := slices.DeleteFunc(slices.Clone(f.cluster), func(node *nodes.Node) bool { return node.UID == f.node.UID })
	initial := &lifecycle.ClusterState{}
	state, _ := initial.Next(f.now, others, nil, &lifecycle.Deletions{})
	snapshot := lifecycle.Snapshot{
		Now:          f.now,
		Node:         f.node,
		Policy:       p,
		Rivals:       rivals,
		Workload:     f.workload,
		ClusterState: state,
		Deletions:    &lifecycle.Deletions{},
	}
	return lifecycle.HoldsIfGone(snapshot, evidence)
}

func hasSource(p *policy.Policy, kind string) bool {
	for _, source := range p.Spec.Sources {
		sourceKind, _ := registry.Describe(source)
		if sourceKind == kind {
			return true
		}
	}
	return false
}
