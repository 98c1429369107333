package controlplane

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// User returns a config with a client certificate of that name. It binds the user to the ClusterRole, and waits until the user has that right.
func (c *Cluster) User(ctx context.Context, name, role string, awaited Right) (*rest.Config, error) {
	user, err := c.environment.AddUser(envtest.User{Name: name}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("adding the user %s: %w", name, err)
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "user-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	}
	if err := c.Client.Create(ctx, binding); err != nil {
		return nil, err
	}
	return user.Config(), c.AwaitAllowed(ctx, name, awaited)
}
