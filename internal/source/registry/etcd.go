package registry

import (
	"context"
	"errors"
	"fmt"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/talos/etcd"
)

// withEtcd hands use the client that removes etcd members for a policy that has etcdMemberRemoval.
func (b *Builder) withEtcd(ctx context.Context, p *policy.Policy, use func(*etcd.Client) error) (failure error) {
	env, _, err := b.env(ctx, "etcd", p.Spec.EtcdMemberRemoval.SecretRef.Name)
	if err != nil {
		return err
	}
	defer existence.OnPanic(func(err error) { failure = errors.New(env.Scrub(err.Error())) })
	client, err := etcd.New(env)
	if err != nil {
		return err
	}
	return use(client)
}

// EtcdProblem says what is wrong with a policy's etcdMemberRemoval, if it has one. It makes no call.
func (b *Builder) EtcdProblem(ctx context.Context, p *policy.Policy) error {
	if p.Spec.EtcdMemberRemoval == nil {
		return nil
	}
	if err := b.withEtcd(ctx, p, func(*etcd.Client) error { return nil }); err != nil {
		return fmt.Errorf("etcdMemberRemoval: %w", err)
	}
	return nil
}

// EtcdMember finds a control plane's etcd member. Whatever goes wrong blocks its removal.
func (b *Builder) EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember {
	var member etcd.Member
	err := b.withEtcd(ctx, p, func(client *etcd.Client) (err error) {
		member, err = client.Inspect(ctx, node, cluster)
		return err
	})
	if err != nil {
		return lifecycle.EtcdMember{Blocked: "etcd's members cannot be checked: " + err.Error()}
	}
	return lifecycle.EtcdMember(member)
}

// RemoveEtcdMember removes the member, if that id is still the Node's.
func (b *Builder) RemoveEtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node, id string) error {
	return b.withEtcd(ctx, p, func(client *etcd.Client) error { return client.Remove(ctx, node, cluster, id) })
}
