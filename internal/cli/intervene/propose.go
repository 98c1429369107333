package intervene

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Selection says which Nodes and holds to approve. With no names, it selects all held Nodes that fit its other fields.
type Selection struct {
	Names  []string
	Labels labels.Selector
	Policy string
	// Holds are the holds to lift. If none is named, all of a Node's holds are lifted.
	Holds []v1alpha1.Hold
}

// Proposal is an approval that has yet to be made. Its Report is that of a dry run.
type Proposal struct {
	*Report
	// records holds the record behind each of the Report's changes, in the same order.
	records []*v1alpha1.NodeCleanup
}

func (p *Proposal) add(change Change, record *v1alpha1.NodeCleanup) {
	p.Changes = append(p.Changes, change)
	p.records = append(p.records, record)
}

// Propose works out what an approval would lift.
func Propose(ctx context.Context, c *kube.Client, selection Selection) (*Proposal, error) {
	operator, err := c.Operator(ctx)
	if err != nil {
		return nil, err
	}
	names := selection.Names
	byName := len(names) > 0
	if !byName {
		names, err = heldNames(ctx, c, selection.Policy)
		if err != nil {
			return nil, err
		}
	}

	p := &Proposal{Report: &Report{DryRun: true, Changes: []Change{}}}
	for _, name := range names {
		c.Progress("Reading %s", name)
		node, record, err := readNodeAndRecord(ctx, c, name)
		if err != nil {
			p.add(failure(name, err), nil)
			continue
		}
		if byName || selection.matches(node, record) {
			p.add(approval(name, record, selection.Holds), record)
		}
	}
	if len(p.Changes) == 0 {
		p.Notes = append(p.Notes, "No such Node is held.")
	}
	if warning := operator.Warning(); warning != "" {
		p.Notes = append(p.Notes, warning)
	}
	return p, nil
}

// heldNames returns the names of the held Nodes, in order. If policyName is set, other policies' Nodes are left out.
func heldNames(ctx context.Context, c *kube.Client, policyName string) ([]string, error) {
	records, err := c.ListRecords(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, record := range records {
		if policyName != "" && record.Status.Policy != policyName {
			continue
		}
		if len(holdsOf(&record)) > 0 {
			names = append(names, record.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// matches says whether --all or -l takes in the Node.
func (s Selection) matches(node *nodes.Node, record *v1alpha1.NodeCleanup) bool {
	if record == nil || !s.Labels.Matches(&node.Labels) {
		return false
	}
	// The user has asked for these two holds. To refuse such Nodes would make every --all fail.
	if hasHold(record, v1alpha1.HoldOptedOut) || hasHold(record, v1alpha1.HoldDryRun) {
		return false
	}
	for _, hold := range s.Holds {
		if !hasHold(record, hold) {
			return false
		}
	}
	return true
}

// readNodeAndRecord returns a nil record for a Node that has none.
func readNodeAndRecord(ctx context.Context, c *kube.Client, name string) (*nodes.Node, *v1alpha1.NodeCleanup, error) {
	history, err := c.History(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	node, err := c.ReadNode(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if node == nil {
		return nil, nil, fmt.Errorf("there is no Node named %s", name)
	}
	return node, kube.RecordOf(node, history), nil
}
