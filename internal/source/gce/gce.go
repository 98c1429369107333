// Package gce finds machines in Google Compute Engine.
package gce

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	defaultEndpoint = "https://compute.googleapis.com"
	apiPath         = "/compute/v1"
)

// Traits returns the fixed facts about Compute Engine.
func Traits() existence.Traits {
	return existence.Traits{
		Kind:          "gce",
		IDPrefixes:    []string{scheme},
		TalosPlatform: "gcp",
		Keys:          existence.ByName | existence.ByAddress,
	}
}

type provider struct {
	spec      v1alpha1.GCESource
	session   *session
	instances *compute.InstancesService
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.GCESource, env *connect.Env) (existence.Provider, error) {
	endpoint, err := connect.ParseEndpoint(cmp.Or(env.Secret.Value("endpoint", "api_endpoint"), defaultEndpoint))
	if err != nil {
		return nil, err
	}
	return newProvider(spec, env, endpoint)
}

func newProvider(spec v1alpha1.GCESource, env *connect.Env, endpoint string) (existence.Provider, error) {
	client, err := env.HTTPClient(connect.HTTPOptions{Throttled: throttled})
	if err != nil {
		return nil, err
	}
	identity, err := identityFor(env, client)
	if err != nil {
		return nil, err
	}

	session := &session{identity: identity, base: client.Transport}
	session.Now, session.SignIn = env.Now, session.signIn
	signed := *client
	signed.Transport = session
	service, err := compute.NewService(context.Background(),
		option.WithHTTPClient(&signed),
		option.WithEndpoint(strings.TrimSuffix(endpoint, apiPath)+apiPath+"/"),
		// With GOOGLE_SDK_GO_LOGGING_LEVEL set, the SDK would print its calls.
		option.WithLogger(slog.New(slog.DiscardHandler)),
	)
	if err != nil {
		return nil, fmt.Errorf("building the Compute Engine client: %w", err)
	}
	return &provider{spec: spec, session: session, instances: service.Instances}, nil
}

// List implements existence.Provider. A zone that cannot be read leaves a gap.
func (p *provider) List(ctx context.Context, _ existence.Keys) (existence.Inventory, error) {
	if err := p.session.Open(ctx); err != nil {
		return existence.Inventory{}, err
	}
	project, err := p.project(ctx)
	if err != nil {
		return existence.Inventory{}, err
	}
	var inventory existence.Inventory
	if len(p.spec.Zones) == 0 {
		inventory.Machines, err = p.listProject(ctx, project)
	} else {
		inventory.Machines, err = p.listZones(ctx, project, p.spec.Zones)
	}
	if err != nil {
		inventory.Gaps = map[existence.Keys]error{existence.ByName: err, existence.ByAddress: err}
	}
	return inventory, nil
}

func (p *provider) project(ctx context.Context) (string, error) {
	project := p.spec.Project
	if project == "" {
		var err error
		if project, err = p.session.identity.project(ctx); err != nil {
			return "", fmt.Errorf("%w; set project on the gce source", err)
		}
	}
	if !projectPattern.MatchString(project) {
		return "", existence.CannotList("no valid project id is known; set project on the gce source")
	}
	return project, nil
}
