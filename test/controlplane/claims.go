package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// AllowClaimDeletion applies config/default with the component local-claims, and waits until its rights are in force.
func (c *Cluster) AllowClaimDeletion(ctx context.Context) error {
	overlay, err := os.MkdirTemp(c.Dir, "overlay")
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(overlay, "config"), os.DirFS(filepath.Join(c.Root, "config"))); err != nil {
		return err
	}
	const kustomization = "resources: [config/default]\ncomponents: [config/components/local-claims]\n"
	if err := os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o644); err != nil {
		return err
	}
	if _, err := c.Kubectl(ctx, "", "apply", "-k", overlay); err != nil {
		return fmt.Errorf("applying the component local-claims: %w", err)
	}
	return c.AwaitAllowed(ctx, OperatorUser, Right{Verb: "delete", Resource: "persistentvolumeclaims"})
}
