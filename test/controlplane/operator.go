package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// Namespace is where config/default puts the operator.
const Namespace = "node-cleanup-system"

// OperatorUser is the name by which the API server knows the operator of config/default.
var OperatorUser = ServiceAccountUser(Namespace, "node-cleanup")

// Install applies config/default as a user would, and returns a config with exactly the operator's rights.
func (c *Cluster) Install(ctx context.Context) (*rest.Config, error) {
	if _, err := c.Kubectl(ctx, "", "apply", "-k", "config/default"); err != nil {
		return nil, err
	}
	if _, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "--timeout=1m", "crd", "--all"); err != nil {
		return nil, err
	}
	return c.OperatorConfig(ctx, Namespace)
}

// OperatorConfig returns a config of the ServiceAccount that was installed in that namespace, once its rights are in force.
func (c *Cluster) OperatorConfig(ctx context.Context, namespace string) (*rest.Config, error) {
	const name = "node-cleanup"
	// One right stands for each of the ServiceAccount's bindings.
	err := c.AwaitAllowed(ctx, ServiceAccountUser(namespace, name),
		Right{Verb: "list", Resource: "nodes"},
		Right{Verb: "list", Resource: "secrets", Namespace: namespace},
		Right{Verb: "create", Group: "authentication.k8s.io", Resource: "tokenreviews"},
		RightToRestore,
		RightToKeepLeases,
	)
	if err != nil {
		return nil, err
	}
	return c.ServiceAccount(ctx, namespace, name)
}

// AllowRestores applies the rights of the restore component, and waits until they are in force.
func (c *Cluster) AllowRestores(ctx context.Context) error {
	if _, err := c.Kubectl(ctx, "", "apply", "-f", "config/components/restore/rbac.yaml"); err != nil {
		return err
	}
	return c.AwaitAllowed(ctx, OperatorUser, RightToRestore)
}

// WithdrawRestores takes the right to create Nodes from the operator of config/default, until the next Install.
func (c *Cluster) WithdrawRestores(ctx context.Context) error {
	return c.withdraw(ctx, "node-cleanup-restore", RightToRestore)
}

// WithdrawKeptLeases takes the rights to keep Leases from the operator of config/default, until the next Install.
func (c *Cluster) WithdrawKeptLeases(ctx context.Context) error {
	return c.withdraw(ctx, "node-cleanup-kept-leases", RightToKeepLeases)
}

// withdraw empties a ClusterRole, as the components no-restore and no-kept-leases do, and waits until its right is gone.
func (c *Cluster) withdraw(ctx context.Context, role string, right Right) error {
	if _, err := c.Kubectl(ctx, "", "patch", "clusterrole", role, "--type=merge", `--patch={"rules": []}`); err != nil {
		return err
	}
	return c.AwaitDenied(ctx, OperatorUser, right)
}

// Binary returns the operator's binary: $NODE_CLEANUP_BINARY, or else bin/node-cleanup, brought up to date.
func Binary(ctx context.Context) (string, error) {
	if path := os.Getenv("NODE_CLEANUP_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "node-cleanup")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	unlock, err := lock(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer unlock()
	build := exec.CommandContext(ctx, "make", "--no-print-directory", "build")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the operator: %w\n%s", err, output)
	}
	return path, nil
}

// StartOperator runs the binary's operator with that config. Its log is in Dir, under that name.
func (c *Cluster) StartOperator(binary, name string, config *rest.Config, args ...string) (*Process, error) {
	kubeconfig, err := c.WriteKubeconfig(name, config)
	if err != nil {
		return nil, err
	}
	args = append([]string{"run", "--kubeconfig=" + kubeconfig, "--health-probe-bind-address=0"}, args...)
	return StartProcess(filepath.Join(c.Dir, name+".log"), binary, args...)
}
