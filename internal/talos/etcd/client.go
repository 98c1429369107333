// Package etcd removes the etcd member that a destroyed Talos control plane leaves behind.
// Talos removes whichever member it is told to, so every check is made here.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

// Member is what is known of a Node's etcd member.
type Member struct {
	// ID is in hex. It is empty if the member has already left.
	ID string
	// Blocked, if set, says why the member must not be removed and what to do. It does not change from call to call.
	Blocked string
}

// Client reaches etcd through the Talos API. It keeps no connection, and is safe for concurrent use.
type Client struct {
	env    *connect.Env
	config *talosapi.Config
}

// New returns a Client for the os:admin talosconfig in the environment's Secret. It makes no call.
func New(env *connect.Env) (*Client, error) {
	config, err := talosapi.FromSecret(env)
	if err != nil {
		return nil, scrub(env, err)
	}
	if !config.HasRole(role.Admin) {
		err := fmt.Errorf("the key config of the Secret %q: its certificate lacks the role %s, which removing an etcd member needs",
			env.Secret.Name, role.Admin)
		return nil, scrub(env, err)
	}
	return &Client{env: env, config: config}, nil
}

// Inspect finds the Node's member, and says whether it may be removed. It changes nothing.
// A call takes over 20 seconds where packets to a destroyed machine are dropped.
func (c *Client) Inspect(ctx context.Context, node *nodes.Node, cluster []*nodes.Node) (Member, error) {
	s, err := c.open(ctx, node, cluster)
	if err != nil {
		return Member{}, scrub(c.env, err)
	}
	defer s.close()
	found, err := s.inspect(ctx, node, cluster)
	return found, scrub(c.env, err)
}

// Remove inspects again, and removes the member if that very id is still the
// Node's and is not blocked. A member that has already left is no error.
func (c *Client) Remove(ctx context.Context, node *nodes.Node, cluster []*nodes.Node, id string) error {
	return scrub(c.env, c.remove(ctx, node, cluster, id))
}

func (c *Client) remove(ctx context.Context, node *nodes.Node, cluster []*nodes.Node, id string) error {
	wanted, err := strconv.ParseUint(id, 16, 64)
	if err != nil {
		return fmt.Errorf("%q is not the ID of an etcd member", id)
	}
	s, err := c.open(ctx, node, cluster)
	if err != nil {
		return err
	}
	defer s.close()
	found, err := s.inspect(ctx, node, cluster)
	if err != nil {
		return err
	}
	stillListed := slices.ContainsFunc(s.members, func(m member) bool { return m.id == wanted })
	if found.ID == "" && !stillListed {
		return nil
	}
	if found.ID != hexID(wanted) {
		return fmt.Errorf("the etcd member %s is no longer the one of the Node %s", id, node.Name)
	}
	if found.Blocked != "" {
		return errors.New(found.Blocked)
	}
	err = s.guide.Call(ctx, func(ctx context.Context, talos *talosapi.Client) error {
		return talos.EtcdRemoveMemberByID(ctx, &machineapi.EtcdRemoveMemberByIDRequest{MemberId: wanted})
	})
	if err != nil && status.Code(err) != codes.NotFound {
		return fmt.Errorf("removing the etcd member %s: %w", id, err)
	}
	return nil
}

func scrub(env *connect.Env, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(env.Scrub(err.Error()))
}
