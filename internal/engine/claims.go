package engine

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// No read here fails the pass. A deleted Node's kubelet may be waiting for its restore, which must not hang on a list of volumes.

func (p *pass) surveyLeftovers(ctx context.Context) {
	p.Survey = &lifecycle.Survey{}
	survey, err := p.Cluster.SurveyLeftovers(ctx, p.Record.Status.Leftovers)
	if err == nil {
		p.Survey.Survey = survey
	}
}

// readReplica reads the deleted Node's name and its Lease last, as no precondition on a claim can guard those.
func (p *pass) readReplica(ctx context.Context, pod string) {
	replica := lifecycle.Replica{}
	if named := p.podNamed(pod); named != nil {
		replica = p.Cluster.ReadReplica(ctx, *named, leftovers.ClaimNames(p.recordedClaims(pod)))
	}
	nodeErr := p.readNode(ctx)
	leases, leaseErr := p.Cluster.ReadLeases(ctx, []string{p.key.Name})
	replica.Lease = leases[p.key.Name]
	replica.Failure = errors.Join(replica.Failure, nodeErr, leaseErr)

	if p.Replicas == nil {
		p.Replicas = map[string]*lifecycle.Replica{}
	}
	p.Replicas[pod] = &replica
}

// podNamed finds a pod in the record, or else in the survey that is about to add it there.
func (p *pass) podNamed(name string) *v1alpha1.LeftoverPod {
	if claims := p.recordedClaims(name); len(claims) > 0 {
		return claims[0].Pod
	}
	if p.Survey.Survey == nil {
		return nil
	}
	for _, pod := range p.Survey.Pending.All {
		if pod.Namespace+"/"+pod.Name == name {
			return &pod.LeftoverPod
		}
	}
	return nil
}

func (p *pass) recordedClaims(pod string) []v1alpha1.Leftover {
	return leftovers.ClaimsOf(p.Record.Status.Leftovers, pod)
}

// retainVolumes has everything read again afterwards, so that the claims' deletion follows a look at every condition.
func (p *pass) retainVolumes(ctx context.Context, pod string) error {
	replica := p.Replicas[pod]
	delete(p.Replicas, pod)
	for _, claim := range p.recordedClaims(pod) {
		if replica.IsDeleted(claim) || replica.IsRetained(claim) {
			continue
		}
		if err := p.Cluster.RetainVolume(ctx, *claim.Volume); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) deleteClaims(ctx context.Context, pod string) error {
	replica := p.Replicas[pod]
	claims := p.recordedClaims(pod)
	var volumes []string
	for _, claim := range claims {
		volumes = append(volumes, claim.Volume.Name)
		if replica.IsDeleted(claim) {
			continue
		}
		if err := p.Cluster.DeleteClaim(ctx, claim); err != nil {
			return err
		}
	}
	replica.ClaimsDeleted = true
	const format = "The local claims of the pod %s were deleted (%s), so that it can start again elsewhere. Their volumes are retained (%s)."
	p.event(p.key, corev1.EventTypeWarning, "ClaimsDeleted", fmt.Sprintf(format, pod, text.Join(leftovers.ClaimNames(claims)), text.Join(volumes)))

	if old := replica.OldPod(p.key.Name); old != nil && p.Namesake == nil {
		// This only saves time. If it fails, Kubernetes removes the pod within a minute.
		_ = p.Cluster.RemovePod(ctx, old.ObjectMeta)
	}
	return nil
}
