// Package gather reads the facts that the state machine asks for. It changes nothing,
// so the operator and the read-only commands share it.
package gather

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/drain"
	"nodecleanup.dev/node-cleanup/internal/etcdmember"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// accessLasts is how long one look at the operator's rights serves for drains.
const accessLasts = 5 * time.Second

// Gatherer meets the state machine's needs from the API server.
type Gatherer struct {
	Clientset kubernetes.Interface
	Sources   *sources.Builder
	Access    *access.Checker
	Volumes   *drain.Volumes
	Cluster   func() []*nodes.Node
	Summarise func(*corev1.Node) *nodes.Node
}

// Case is one Node's snapshot, with the objects behind it that an action needs.
type Case struct {
	Name string
	UID  types.UID
	lifecycle.Snapshot

	// Live is the Node as last read or written, if it has been.
	Live *corev1.Node
	Pods drain.Pods
}

// Decide runs the state machine, which is lifecycle.Decide or wraps it, and gathers what it needs until it has a decision.
func (g *Gatherer) Decide(ctx context.Context, c *Case, decide func(lifecycle.Snapshot) lifecycle.Decision) (lifecycle.Decision, error) {
	for {
		decision := decide(c.Snapshot)
		if decision.Need == lifecycle.NeedNothing {
			return decision, nil
		}
		if err := g.meet(ctx, c, decision.Need); err != nil {
			return lifecycle.Decision{}, err
		}
	}
}

func (g *Gatherer) meet(ctx context.Context, c *Case, need lifecycle.Need) (err error) {
	switch need {
	case lifecycle.NeedLease:
		return g.readLease(ctx, c)
	case lifecycle.NeedAccess:
		c.Access = &lifecycle.Access{}
		c.Access.Missing, err = g.Access.Missing(ctx, accessLasts)
	case lifecycle.NeedWorkload:
		if c.Pods, err = drain.PodsOn(ctx, g.Clientset, c.Name); err != nil {
			return err
		}
		c.Workload = &lifecycle.Workload{Evictable: len(c.Pods.Evictable), StuckPods: c.Pods.Stuck}
		c.Workload.Attachments, c.Workload.LocalVolumes, err = g.Volumes.Of(ctx, c.Node)
	case lifecycle.NeedTrialEviction:
		c.Refusals = &lifecycle.Evictions{}
		c.Refusals.Refused, err = drain.Evict(ctx, g.Clientset, c.Pods.Evictable, true)
	case lifecycle.NeedEtcd:
		c.Etcd = g.inspectEtcd(ctx, c)
	default:
		return fmt.Errorf("unknown need %d", need)
	}
	return err
}

// Recorded returns a record's Node as it last was, or nil.
func Recorded(record *v1alpha1.NodeCleanup) *nodes.Node {
	if record == nil || record.Status.Manifest == nil {
		return nil
	}
	node, err := nodes.ParseManifest(record.Status.Manifest.Raw)
	if err != nil {
		return nil
	}
	return nodes.From(node)
}

// ReadNode reads the Node uncached.
func (g *Gatherer) ReadNode(ctx context.Context, c *Case) error {
	live, err := g.Clientset.CoreV1().Nodes().Get(ctx, c.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live = nil
	} else if err != nil {
		return fmt.Errorf("reading the Node %s: %w", c.Name, err)
	}
	g.SetNode(c, live)
	return nil
}

// SetNode puts the Node that now has the case's name, or nil, into the case.
func (g *Gatherer) SetNode(c *Case, live *corev1.Node) {
	if c.Node != nil {
		c.Departed = c.Node
	}
	c.Node, c.Namesake, c.Live = nil, nil, nil
	switch {
	case live == nil:
	case live.UID == c.UID:
		c.Node, c.Live = g.Summarise(live), live
	default:
		c.Namesake = g.Summarise(live)
	}
}

// readLease reads the Lease last, since no precondition on a delete can guard it.
func (g *Gatherer) readLease(ctx context.Context, c *Case) error {
	if err := g.ReadNode(ctx, c); err != nil {
		return err
	}
	c.Lease = &nodes.Lease{}
	if c.Node == nil {
		return nil
	}
	leases, err := g.Sources.Leases(ctx, []string{c.Name})
	*c.Lease = leases[c.Name]
	return err
}

// Etcd returns the client that removes etcd members for a policy.
func (g *Gatherer) Etcd(ctx context.Context, p *policy.Policy) (*etcdmember.Client, error) {
	env, _, err := g.Sources.Env(ctx, "etcd", p.Spec.EtcdMemberRemoval.SecretRef.Name)
	if err != nil {
		return nil, err
	}
	return etcdmember.New(env)
}

func (g *Gatherer) inspectEtcd(ctx context.Context, c *Case) *lifecycle.EtcdMember {
	client, err := g.Etcd(ctx, c.Policy)
	if err != nil {
		return &lifecycle.EtcdMember{Blocked: err.Error()}
	}
	member, err := client.Inspect(ctx, c.Node, g.Cluster())
	if err != nil {
		return &lifecycle.EtcdMember{Blocked: "etcd's members cannot be checked: " + err.Error()}
	}
	return &lifecycle.EtcdMember{ID: member.ID, Blocked: member.Blocked}
}
