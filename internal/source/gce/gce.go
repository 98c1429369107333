// Package gce finds machines in Google Compute Engine.
package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/api/googleapi"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	defaultEndpoint = "https://compute.googleapis.com"
	apiPath         = "/compute/v1"
)

// Traits returns the fixed facts about Compute Engine.
func Traits() infra.Traits {
	return infra.Traits{
		Kind:          "gce",
		IDPrefixes:    []string{scheme},
		TalosPlatform: "gcp",
		Keys:          infra.ByName | infra.ByAddress,
	}
}

type provider struct {
	spec    v1alpha1.GCESource
	session *session
	client  *http.Client
	// projects is the URL that each call starts with.
	projects string
}

// New returns the provider. It makes no call.
func New(spec v1alpha1.GCESource, env *connect.Env) (infra.Provider, error) {
	endpoint, err := connect.ParseEndpoint(cmp.Or(env.Secret.Value("endpoint", "api_endpoint"), defaultEndpoint))
	if err != nil {
		return nil, err
	}
	return newProvider(spec, env, endpoint)
}

func newProvider(spec v1alpha1.GCESource, env *connect.Env, endpoint string) (infra.Provider, error) {
	client, err := env.HTTPClient(connect.HTTPOptions{Throttled: throttled})
	if err != nil {
		return nil, err
	}
	identity, err := identityFor(env, client)
	if err != nil {
		return nil, err
	}

	session := &session{identity: identity, base: client.Transport}
	session.Now = env.Now
	session.SignIn = session.signIn
	signed := *client
	signed.Transport = session
	return &provider{
		spec:     spec,
		session:  session,
		client:   &signed,
		projects: strings.TrimSuffix(endpoint, apiPath) + apiPath + "/projects/",
	}, nil
}

// queryFor asks for those fields of a resource, or of one page of a list.
func queryFor(fields, pageToken string) url.Values {
	query := url.Values{"fields": {fields}, "prettyPrint": {"false"}}
	if pageToken != "" {
		query.Set("pageToken", pageToken)
	}
	return query
}

// get reads a resource or a list. Google's generated client would link all of Compute Engine's API for these three calls.
func (p *provider) get(ctx context.Context, path string, query url.Values, into any) error {
	call := connect.Call{URL: p.projects + path + "?" + query.Encode()}
	reply, err := call.Send(ctx, p.client)
	if err != nil {
		return err
	}
	if err := googleapi.CheckResponseWithBody(&http.Response{StatusCode: reply.Status}, reply.Body); err != nil {
		return err
	}
	return json.Unmarshal(reply.Body, into)
}

// List implements infra.Provider. A zone that cannot be read leaves a gap.
func (p *provider) List(ctx context.Context, _ infra.Keys) (infra.Inventory, error) {
	if err := p.session.Open(ctx); err != nil {
		return infra.Inventory{}, err
	}
	project, err := p.project(ctx)
	if err != nil {
		return infra.Inventory{}, err
	}
	var inventory infra.Inventory
	if len(p.spec.Zones) == 0 {
		inventory.Machines, err = p.listProject(ctx, project)
	} else {
		inventory.Machines, err = p.listZones(ctx, project, p.spec.Zones)
	}
	if err != nil {
		inventory.Gaps = map[infra.Keys]error{infra.ByName: err, infra.ByAddress: err}
	}
	return inventory, nil
}

// ListerFor implements infra.ScopeLister. A service account can be kept in one project, and have its rights on another.
func (p *provider) ListerFor(ctx context.Context, project string) (infra.Provider, bool) {
	listed, err := p.project(ctx)
	if err == nil && listed == project {
		return nil, false
	}
	other := *p
	other.spec.Project = project
	other.spec.Zones = nil
	return &other, true
}

// project returns the project to list: the one that the source names, or else the identity's own.
func (p *provider) project(ctx context.Context) (string, error) {
	project := p.spec.Project
	if project == "" {
		own, err := p.session.identity.project(ctx)
		if err != nil {
			return "", fmt.Errorf("%w; set project on the gce source", err)
		}
		project = own
	}
	if !projectPattern.MatchString(project) {
		return "", infra.CannotList("no valid project id is known; set project on the gce source")
	}
	return project, nil
}
