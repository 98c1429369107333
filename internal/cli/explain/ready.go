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
func (f Facts) explainIfDestroyed(r *Report, p *policy.Policy) {
	if f.Memory == nil {
		r.Warnings = append(r.Warnings, "You may not read the Nodes or the operator's memory, so the Node's machine is left out.")
		return
	}

	// opening is the start of a sentence about the Node, which the outcome completes.
	var opening string
	var evidence v1alpha1.Evidence
	machine := f.Memory.Recall(f.Cluster).Machine(f.Node)
	kind := registry.KindFor(f.Node)
	if machine != nil {
		r.Machine = machine.Machine
	}
	switch {
	case machine != nil && !machine.PowerOnly:
		evidence = v1alpha1.EvidenceAbsent
		opening = "Once " + machine.Kind + " confirms that, it"
	case hasSource(p, kind) && !existence.HasNoNativeID(f.Node):
		evidence = v1alpha1.EvidenceAbsent
		opening = "No machine is remembered for it, so it needs another Ready Node as a witness. Once " + kind + " confirms that, it"
	case machine != nil && len(p.Spec.Sources) == 1:
		r.IfDestroyed = "Its BMC cannot show that it is gone, so it would stay until you retire it."
		return
	case machine != nil:
		evidence = v1alpha1.EvidencePresumed
		opening = "Its BMC cannot show that it is gone, so another source could only presume that. Then it"
	default:
		evidence = v1alpha1.EvidencePresumed
		opening = "No machine is remembered for it, so a source could only presume it gone. Then it"
	}

	holds := f.holdsIfGone(p, r.Rivals, evidence)
	if len(holds) > 0 {
		r.IfDestroyed = fmt.Sprintf("%s would be held by %s.", opening, text.Join(v1alpha1.HoldNames(holds)))
		return
	}
	r.IfDestroyed = opening + " would be deleted, " + f.whenDeleted(p, machine, evidence) + "."
}

// whenDeleted says how long a Node with no hold would last. machine is nil if none is remembered.
func (f Facts) whenDeleted(p *policy.Policy, machine *existence.Identity, evidence v1alpha1.Evidence) string {
	presumed := evidence == v1alpha1.EvidencePresumed
	onFastTrack := machine != nil && !presumed && p.FastTrack != nil
	waitsForTalos := hasSource(p, "talos") && f.Node.Talos && !onFastTrack
	// Beside a source that can confirm the machine's absence, lease has no say.
	waitsForLease := hasSource(p, "lease") && presumed
	if waitsForTalos || waitsForLease {
		return "after the time-out of the talos or lease source"
	}
	times := p.Times
	if onFastTrack {
		times = *p.FastTrack
	}
	return fmt.Sprintf("about %s after it became NotReady", duration.HumanDuration(times.NotReadyFor+times.GraceWindow))
}

// holdsIfGone returns the holds that the Node would have if its machine were gone, and the other Nodes stayed as they are.
func (f Facts) holdsIfGone(p *policy.Policy, rivals []string, evidence v1alpha1.Evidence) []v1alpha1.HoldDetail {
	others := slices.DeleteFunc(slices.Clone(f.Cluster), func(node *nodes.Node) bool { return node.UID == f.Node.UID })
	initial := &lifecycle.ClusterState{}
	state, _ := initial.Next(f.Now, others, nil, &lifecycle.Deletions{})
	snapshot := lifecycle.Snapshot{
		Now:          f.Now,
		Node:         f.Node,
		Policy:       p,
		Rivals:       rivals,
		Workload:     f.Workload,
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
