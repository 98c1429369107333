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
	// missingToRestore is what the operator's role lacks for restore: Automatic, and missingToKeepLeases what it lacks to see a wrong delete.
	missingToRestore, missingToKeepLeases []string
	missingToDeleteClaims                 []string
	// storage is nil until a policy has needed it.
	storage    *storage
	testNotify bool
}

// Run makes all checks, and changes nothing. With testNotify, each policy's receiver gets a message.
func Run(ctx context.Context, connection *kube.Client, local credentials.Local, testNotify bool) (*Report, error) {
	c := &checker{Client: connection, report: &Report{}, local: local, testNotify: testNotify}
	err := c.readCluster(ctx)
	if errors.Is(err, kube.ErrNotInstalled) {
		note := c.report.about("Operator")
		note(Failed, "%v. Install it with kustomize or Helm; to see first what it would do, run: kubectl node-cleanup plan", err)
		return c.report, c.checkMarksLeftByAnUninstall(ctx)
	}
	if err != nil {
		return nil, err
	}

	checks := []func(context.Context) error{
		c.checkOperator,
		c.checkPolicies,
		c.checkNodes,
		c.checkMarks,
		c.checkWrongDeletes,
		c.checkLeftovers,
		c.checkOtherControllers,
	}
	for _, check := range checks {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	return c.report, nil
}

// readCluster reads what several checks share.
func (c *checker) readCluster(ctx context.Context) error {
	var err error
	c.objects, err = c.ListPolicies(ctx)
	if err != nil {
		return err
	}
	c.records, err = c.ListRecords(ctx)
	if err != nil {
		return err
	}
	c.nodes, err = c.ListNodes(ctx)
	if err != nil {
		return err
	}
	c.operator, err = c.Operator(ctx)
	if err != nil {
		return err
	}
	c.policies = c.operator.Resolve(c.objects)
	return nil
}
