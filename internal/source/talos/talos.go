// Package talos is the source that asks each Talos control plane for the cluster's members.
package talos

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

const (
	mountedConfig = "/var/run/secrets/talos.dev/config"
	// sightingLag covers the 30 minutes for which the discovery service keeps a silent machine.
	sightingLag = 35 * time.Minute
)

type source struct {
	absentFor time.Duration
	config    func() (*talosapi.Config, error)
}

// New returns the talos source. It makes no call.
func New(spec v1alpha1.TalosSource, env *connect.Env) (existence.Source, error) {
	s := &source{absentFor: spec.AbsentFor.Value()}
	if spec.SecretRef == nil && env.Secret == nil {
		// Talos fills the mount some time after the pod starts, and replaces it every five hours.
		path := cmp.Or(os.Getenv("TALOSCONFIG"), mountedConfig)
		s.config = func() (*talosapi.Config, error) { return talosapi.FromFile(path, env) }
		return s, nil
	}
	config, err := talosapi.FromSecret(env)
	if err != nil {
		return nil, err
	}
	s.config = func() (*talosapi.Config, error) { return config, nil }
	return s, nil
}

func (s *source) Info() existence.Info {
	return existence.Info{Role: existence.RoleTimeout, AbsentFor: s.absentFor, SightingLag: sightingLag}
}

func (s *source) Claim(node *nodes.Node) (existence.Claim, bool) {
	if !node.Talos {
		return existence.Claim{}, false
	}
	claim := existence.Claim{Key: node.Name, By: infra.ByName, Proof: infra.ByName}
	if !node.ControlPlane {
		// Control planes may see each other and no worker, so only a worker can witness for a worker.
		claim.Scope = "workers"
	}
	return claim, true
}

func (s *source) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	if len(request.Subjects) == 0 {
		return nil
	}
	config, err := s.config()
	if err != nil {
		return slices.Repeat([]existence.Observation{existence.CannotTell(err.Error())}, len(request.Subjects))
	}
	return judge(askAll(ctx, config, request), request)
}

// Identify names no machine. It only has the operator remember that Talos has seen the Node, and whether as a control plane.
func (s *source) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	identifications := make([]existence.Identification, len(request.Subjects))
	for i, seen := range s.Observe(ctx, request.Request) {
		identifications[i].Observation = seen
		if seen.Exists() {
			identifications[i].Identity = &existence.Identity{ControlPlane: seen.Machine.ControlPlane}
		}
	}
	return identifications
}
