package trust

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// maxControls is how many Ready Nodes are dialled to see whether a refusal means anything.
const maxControls = 3

// probeHosts adds a doubt to each Gone that rests on silence alone, if the Node's host answers. It can only keep a Node.
func (r *round) probeHosts(ctx context.Context, answers []existence.Answer) {
	targets := r.probeTargets(answers)
	if len(targets) == 0 {
		return
	}
	states := r.Probe(ctx, slices.Concat(targets...))
	refusalsCount := hasRefusal(states) && r.readyNodeAccepts(ctx)

	for i, endpoints := range targets {
		said := describeAnswer(endpoints, states, existence.PortAccepts)
		if said == "" && refusalsCount {
			said = describeAnswer(endpoints, states, existence.PortRefuses)
		}
		if said == "" {
			continue
		}
		for j := range answers[i].Sources {
			verdict := &answers[i].Sources[j]
			if restsOnSilence(existence.OutcomeOf(*verdict)) {
				verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{Reason: v1alpha1.ReasonHostAnswers, Message: said})
			}
		}
	}
}

// probeTargets returns what to dial for each suspect, or nil if there is nothing for any.
func (r *round) probeTargets(answers []existence.Answer) [][]netip.AddrPort {
	if r.Probe == nil || r.pool.Rules.SkipsProbe || r.Sources[0].Source.Info().Role != existence.RoleTimeout {
		return nil
	}
	var targets [][]netip.AddrPort
	var taken map[netip.Addr]bool
	for i, suspect := range r.suspects {
		if suspect.Deleted || !restsOnSilence(existence.Decisive(answers[i].Sources).Outcome) {
			continue
		}
		for _, endpoint := range suspect.Node.KubeletEndpoints() {
			if taken == nil {
				taken = existence.AddressesOfReady(r.pool.Cluster)
			}
			if taken[endpoint.Addr()] {
				continue
			}
			if targets == nil {
				targets = make([][]netip.AddrPort, len(r.suspects))
			}
			targets[i] = append(targets[i], endpoint)
		}
	}
	return targets
}

// restsOnSilence says whether a time-out's outcome is a presumption with no sign of a successor.
func restsOnSilence(outcome existence.Outcome) bool {
	return outcome.IsGone() && !outcome.IsSuperseded()
}

func hasRefusal(states map[netip.AddrPort]existence.PortState) bool {
	for _, state := range states {
		if state == existence.PortRefuses {
			return true
		}
	}
	return false
}

// readyNodeAccepts says whether a connection gets through to a kubelet of the policy. If none does, a firewall may refuse for every host.
func (r *round) readyNodeAccepts(ctx context.Context) bool {
	var controls []netip.AddrPort
	dialled := 0
	for _, node := range r.pool.Cluster {
		if dialled == maxControls {
			break
		}
		endpoints := node.KubeletEndpoints()
		if node.IsReady() && len(endpoints) > 0 && r.pool.Own(node) {
			controls = append(controls, endpoints...)
			dialled++
		}
	}
	return len(controls) > 0 && describeAnswer(controls, r.Probe(ctx, controls), existence.PortAccepts) != ""
}

// describeAnswer words the first of the endpoints that is in that state, or is empty.
func describeAnswer(endpoints []netip.AddrPort, states map[netip.AddrPort]existence.PortState, state existence.PortState) string {
	i := slices.IndexFunc(endpoints, func(endpoint netip.AddrPort) bool { return states[endpoint] == state })
	if i < 0 {
		return ""
	}
	if state == existence.PortAccepts {
		return fmt.Sprintf("%s accepts a connection, so the kubelet may run and be cut off from the API server. "+
			"Approve only if another machine has that address now", endpoints[i])
	}
	return fmt.Sprintf("%s refuses a connection, so the host seems to be up with no kubelet running. "+
		"Approve only if another machine has that address now, or a firewall answers for it", endpoints[i])
}
