// Package check looks for whatever would keep an installed operator from its work.
package check

import (
	"context"
	"errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// checker is one run of Run.
type checker struct {
	*kube.Client
	report   *Report
	local    credentials.Local
	operator kube.Operator
	nodes    []*nodes.Node
	objects  []v1alpha1.NodeCleanupPolicy
	policies policy.Set
	records  []v1alpha1.NodeCleanup
	// missingToRestore is what the operator's role lacks for restore: Automatic.
	missingToRestore []string
	testNotify       bool
}

// Run makes all checks. It changes nothing, but with testNotify it sends each policy's receiver a message.
func Run(ctx context.Context, connection *kube.Client, local credentials.Local, testNotify bool) (report *Report, err error) {
	c := &checker{Client: connection, report: &Report{}, local: local, testNotify: testNotify}
	if c.objects, err = c.ListPolicies(ctx); err == nil {
		c.records, err = c.ListRecords(ctx)
	}
	if errors.Is(err, kube.ErrNotInstalled) {
		c.report.about("Operator")(Failed, "%v. Install it with kustomize or Helm; to see first what it would do, run: kubectl node-cleanup plan", err)
		return c.report, c.checkMarksLeftByAnUninstall(ctx)
	} else if err != nil {
		return nil, err
	}
	if c.nodes, err = c.ListNodes(ctx); err != nil {
		return nil, err
	}
	if c.operator, err = c.Operator(ctx); err != nil {
		return nil, err
	}
	c.policies = c.operator.Resolve(c.objects)
	for _, check := range []func(context.Context) error{c.checkOperator, c.checkPolicies, c.checkNodes, c.checkMarks, c.checkOtherControllers} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	return c.report, nil
}
