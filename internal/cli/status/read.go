// Package status is the one screen for a bad night: what is down, what happens next and when, and which command changes that.
// It reads the cluster and the operator's records, and asks no source.
package status

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Part is one of the things that the screen rests on.
type Part string

// The parts.
const (
	PartOperator Part = "operator"
	PartNodes    Part = "Nodes"
	PartPolicies Part = "policies"
	PartRecords  Part = "records"
	PartHistory  Part = "history"
	PartPods     Part = "pods"
)

// Facts are what was read of the cluster. A part that could not be read is empty, and has its error in Unread.
type Facts struct {
	Now      time.Time
	Operator kube.Operator
	Nodes    []*nodes.Node
	Policies []v1alpha1.NodeCleanupPolicy
	Records  []v1alpha1.NodeCleanup
	History  nodes.History
	// Owners holds, by the name of a Node that is down, the owner of each of its pods.
	Owners map[string][]kube.Owner
	Unread map[Part]error
}

// Read returns the status of the cluster. It fails only if neither the Nodes nor the records can be read.
func Read(ctx context.Context, c *kube.Client) (*Report, error) {
	r := &reader{Client: c, facts: Facts{Owners: map[string][]kube.Owner{}, Unread: map[Part]error{}}}
	var reads sync.WaitGroup
	for _, read := range []func(context.Context){r.readNodes, r.readOperatorAndHistory, r.readPolicies, r.readRecordsAndTheirPods} {
		reads.Go(func() { read(ctx) })
	}
	reads.Wait()
	if r.facts.Unread[PartNodes] != nil && r.facts.Unread[PartRecords] != nil {
		return nil, r.facts.Unread[PartNodes]
	}
	r.readOtherPods(ctx)
	r.facts.Now = time.Now()
	return r.facts.Report(), nil
}

// reader's methods run side by side, and each fills in other parts.
type reader struct {
	*kube.Client
	facts Facts
	mu    sync.Mutex
}

func (r *reader) note(part Part, err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.facts.Unread[part] = err
}

func (r *reader) readNodes(ctx context.Context) {
	var err error
	r.facts.Nodes, err = r.ListNodes(ctx)
	r.note(PartNodes, err)
}

func (r *reader) readOperatorAndHistory(ctx context.Context) {
	var err error
	r.facts.Operator, err = r.Operator(ctx)
	if err != nil {
		r.note(PartOperator, err)
		return
	}
	memory, err := r.ReadMemory(ctx, r.facts.Operator.Namespace)
	if err != nil {
		r.note(PartHistory, err)
		return
	}
	r.facts.History = memory.History()
}

func (r *reader) readPolicies(ctx context.Context) {
	var err error
	r.facts.Policies, err = r.ListPolicies(ctx)
	r.note(PartPolicies, err)
}

// readRecordsAndTheirPods saves time in a large cluster, where the records name most Nodes that are down long before all Nodes are listed.
func (r *reader) readRecordsAndTheirPods(ctx context.Context) {
	var err error
	r.facts.Records, err = r.ListRecords(ctx)
	r.note(PartRecords, err)

	var down []string
	for _, record := range r.facts.Records {
		if record.Status.DeletedAt == nil {
			down = append(down, record.Spec.NodeName)
		}
	}
	r.readPods(ctx, down)
}

// readOtherPods covers the Nodes that are down and have no record yet.
func (r *reader) readOtherPods(ctx context.Context) {
	var down []string
	for _, node := range r.facts.Nodes {
		_, isRead := r.facts.Owners[node.Name]
		if !node.IsReady() && !isRead {
			down = append(down, node.Name)
		}
	}
	r.readPods(ctx, down)
}

func (r *reader) readPods(ctx context.Context, nodeNames []string) {
	owners, err := r.OwnersOfPods(ctx, nodeNames)
	r.note(PartPods, err)
	for i := range owners {
		r.facts.Owners[nodeNames[i]] = owners[i]
	}
}

func (f Facts) isInstalled() bool { return !errors.Is(f.Unread[PartPolicies], kube.ErrNotInstalled) }

// causeOf is short for a refusal, since the API server's own words for that take three lines.
func causeOf(err error) string {
	if apierrors.IsForbidden(err) {
		return "you may not read that"
	}
	return err.Error()
}
