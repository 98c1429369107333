// Package oci finds the compute instances of Oracle Cloud Infrastructure.
package oci

import (
	"context"
	"os"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Traits returns the fixed facts about OCI.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "oci",
		IDPrefixes:    []string{idPrefix + ocidPrefix + "instance.", ocidPrefix + "instance."},
		TalosPlatform: "oracle",
		Keys:          infra.ByName | infra.ByAddress,
	}
}

type provider struct {
	client *client
	// regions and compartments are searched for Nodes without an id. No regions means the identity's own.
	regions, compartments []string
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.OCISource, env *connect.Env) (infra.Provider, error) {
	c, err := readConfig(env.Secret, spec.Regions, os.Getenv)
	if err != nil {
		return nil, err
	}
	transport, err := env.HTTPClient(connect.HTTPOptions{CA: c.ca})
	if err != nil {
		return nil, err
	}
	signIn, err := newSignIn(c, env, transport, os.Getenv)
	if err != nil {
		return nil, err
	}
	regions, err := regionsToSearch(spec, c)
	if err != nil {
		return nil, err
	}
	compartments := spec.Compartments
	if len(compartments) == 0 && c.compartment != "" {
		compartments = []string{c.compartment}
	}
	api := &client{
		Session:  connect.Session[identity]{Now: env.Now, SignIn: signIn},
		http:     transport,
		endpoint: c.endpoint,
	}
	return &provider{client: api, regions: regions, compartments: compartments}, nil
}

// regionsToSearch returns the full names of the source's regions, or else of the one that the config names.
func regionsToSearch(spec v1alpha1.OCISource, c config) ([]string, error) {
	names := spec.Regions
	if len(names) == 0 && c.region != "" {
		names = []string{c.region}
	}
	var regions []string
	for _, name := range names {
		found, err := findRegion(name)
		if err != nil {
			return nil, err
		}
		regions = append(regions, found.name)
	}
	return regions, nil
}

// Parse implements infra.Provider.
func (p *provider) Parse(providerID string) (infra.ID, error) {
	return parseID(providerID, p.regions)
}

// Get implements infra.Provider. A miss proves nothing here, so no read is surer than another.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	if err := p.client.Open(ctx); err != nil {
		return infra.FailAll(ids, err)
	}
	byRegion := map[string][]infra.ID{}
	for _, id := range ids {
		byRegion[id.Scope] = append(byRegion[id.Scope], id)
	}
	answers := map[string]infra.Lookup{}
	for region, asked := range byRegion {
		newSearch(p.client, region, p.compartments, answers).run(ctx, asked)
	}
	lookups := make([]infra.Lookup, len(ids))
	for i, id := range ids {
		lookups[i] = answers[id.Key]
	}
	return lookups
}

// WhyMissProvesNothing implements infra.Concealer.
func (*provider) WhyMissProvesNothing() string {
	return "OCI shows no such instance, as it also does for one that we may not read, so only TERMINATED counts;" +
		" check the permissions, and if it was terminated too long ago to be listed, delete the Node by hand"
}
