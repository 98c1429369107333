package scenarios

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/explain"
	"nodecleanup.dev/node-cleanup/internal/cli/status"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

var runningOperator = kube.Operator{Namespace: kube.DefaultNamespace, Deployment: kube.OperatorName, Liveness: kube.Running}

// statusFacts are what the status command would read of the world now.
func (w *world) statusFacts() status.Facts {
	facts := status.Facts{
		Now:      w.now,
		Operator: runningOperator,
		Nodes:    w.nodes.Nodes(),
		Policies: []v1alpha1.NodeCleanupPolicy{*w.policy},
		Records:  w.nodes.Records(""),
		History:  w.builder.Memory.History(),
		Owners:   map[string][]kube.Owner{},
	}
	for _, node := range facts.Nodes {
		if node.Labels.Has(statefulLabel) {
			facts.Owners[node.Name] = []kube.Owner{{Kind: "StatefulSet", Namespace: "shop", Name: "db"}}
		}
	}
	return facts
}

func (w *world) explain(m *member) *explain.Report {
	return explain.Facts{
		Now:      w.now,
		Node:     w.nodes.Node(m.Name),
		History:  w.nodes.Records(m.Name),
		Policies: []v1alpha1.NodeCleanupPolicy{*w.policy},
		Operator: runningOperator,
		Cluster:  w.nodes.Nodes(),
		Memory:   w.builder.Memory,
		Records:  w.nodes.Records(""),
	}.Explain(m.Name)
}

func printed(report terminal.Report) string {
	var page terminal.Page
	report.Print(&page)
	return page.String()
}
