package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/churn"
)

const (
	quotaServers = 1500
	manyPolicies = 200
	hetznerQuota = 3600
)

// quota needs no cluster, and the peer has no virtual clock to run on.
func quota(ctx context.Context, out *report) error {
	result, err := churn.Case{Servers: quotaServers, Every: 72 * time.Second, For: 12 * time.Hour}.Run(ctx)
	if err == nil && result.Nodes != quotaServers {
		err = fmt.Errorf("dead Nodes are left: %+v", result)
	}
	calls := result.CallsPerDeadNode()
	out.row("Calls for each dead Node, with one of 1,500 replaced every 72 s", fmt.Sprintf("%.1f", calls), "", "at most 15", outcome(calls <= 15))
	out.note("The longest time from NotReady to a delete, likewise", seconds(result.Slowest), "")
	if err != nil {
		return err
	}
	result, err = churn.Case{Servers: *size, Every: time.Minute / deathsAMinute, For: 30 * time.Minute, Unlimited: true}.Run(ctx)
	out.note("The same two, with 100 replaced each minute and no quota", fmt.Sprintf("%.1f, %s", result.CallsPerDeadNode(), seconds(result.Slowest)), "")
	return err
}

// policies compares what one policy and many cost at the start, under Hetzner's quota.
func (r *rig) policies(ctx context.Context, out *report) error {
	r.cloud.SetRateLimit(hetznerQuota)
	var many []*v1alpha1.NodeCleanupPolicy
	for i := range manyPolicies {
		policy := r.policy(fmt.Sprint("pool-", i), "")
		policy.Spec.NodeSelector.MatchLabels = map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(policy.Name)}
		many = append(many, policy)
	}
	ofOne, err := r.callsAtStart(ctx, r.policy("all", ""))
	if err != nil {
		return err
	}
	ofMany, err := r.callsAtStart(ctx, many...)
	out.note("Calls at the start, with one policy for 1,500 Nodes", fmt.Sprint(ofOne), "")
	out.row("The same, with 200 policies on one Secret", fmt.Sprint(ofMany), "", fmt.Sprint("at most ", 2*ofOne), outcome(ofMany <= 2*ofOne))
	return err
}

// callsAtStart counts until every policy has found its Nodes, and for ten seconds more.
func (r *rig) callsAtStart(ctx context.Context, policies ...*v1alpha1.NodeCleanupPolicy) (int, error) {
	if err := r.revive(ctx); err != nil {
		return 0, err
	}
	before := r.fleet.Calls()
	ours, err := r.startWith(ctx, r.cloud.Secret(), policies)
	if err != nil {
		return 0, err
	}
	defer ours.Kill()
	err = poll(ctx, time.Second, func() (bool, error) {
		var list v1alpha1.NodeCleanupPolicyList
		err := r.Client.List(ctx, &list)
		return !slices.ContainsFunc(list.Items, func(p v1alpha1.NodeCleanupPolicy) bool {
			return !meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionSourcesTrusted)
		}), err
	})
	err = errors.Join(err, sleep(ctx, 10*time.Second))
	return r.fleet.Calls() - before, err
}
