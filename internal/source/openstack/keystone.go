package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// renewalMargin is how long before its end a token is replaced.
const renewalMargin = 5 * time.Minute

var errRefused = errors.New("the credential was refused by Keystone (401); it may be wrong, expired, or without a role in the project")

// keystone logs in. The SDK's own re-authentication is off, so no reply of Keystone's can pass for one of Nova's.
type keystone struct {
	connect.Session[*session]
	env               *connect.Env
	client            *http.Client
	url               string
	auth              gophercloud.AuthOptions
	endpointInterface string
	// cutShort names a setting that a comment may have cut short.
	cutShort string
	// projectID, if set, is the only project that a token may be for.
	projectID string
}

// session is one token, and the compute endpoints that came with it.
type session struct{ regions map[string]*nova }

func (k *keystone) login(ctx context.Context) (_ *session, until time.Time, _ error) {
	client := &gophercloud.ProviderClient{HTTPClient: *k.client}
	client.UserAgent.Prepend("node-cleanup")
	reply := tokens.Create(ctx, &gophercloud.ServiceClient{ProviderClient: client, Endpoint: k.url}, &k.auth)
	if reply.Err != nil {
		status, _ := statusOf(reply.Err)
		if status == http.StatusUnauthorized && k.auth.Password != "" {
			until = k.Now().Add(connect.PasswordPause)
		}
		return nil, until, k.explain(reply.Err)
	}

	var token struct {
		ExpiresAt time.Time             `json:"expires_at"`
		Project   tokens.Project        `json:"project"`
		Catalog   []tokens.CatalogEntry `json:"catalog"`
	}
	client.TokenID = reply.Header.Get("X-Subject-Token")
	k.env.Conceal(client.TokenID)
	err := reply.ExtractInto(&token)
	if err != nil || client.TokenID == "" {
		return nil, until, errors.New("the reply to the login holds no token; check auth-url")
	}
	if token.Project.ID == "" {
		return nil, until, errors.New("the token is for no project; set tenant-id or project_id in the Secret")
	}
	if k.projectID != "" && token.Project.ID != k.projectID {
		return nil, until, fmt.Errorf("the credential is for project %s, not %s", token.Project.ID, k.projectID)
	}
	s := k.newSession(client, token.Project.ID, token.Catalog)
	if len(s.regions) == 0 {
		return nil, until, fmt.Errorf("the catalogue has no %s compute endpoint", k.endpointInterface)
	}
	return s, token.ExpiresAt.Add(-renewalMargin), nil
}

// explain words a failed login for the user.
func (k *keystone) explain(err error) error {
	status, _ := statusOf(err)
	switch {
	case status == 0:
		return connect.NoReply("Keystone", err)
	case status != http.StatusUnauthorized:
		return fmt.Errorf("the login got HTTP %d from Keystone; check auth-url and the credential", status)
	case k.cutShort != "":
		return fmt.Errorf("the credential was refused by Keystone (401), and in cloud.conf a # or ; starts a comment in the middle of %s; "+
			"write the value in double quotes", k.cutShort)
	default:
		return errRefused
	}
}

func (k *keystone) newSession(client *gophercloud.ProviderClient, projectID string, catalog []tokens.CatalogEntry) *session {
	s := &session{regions: map[string]*nova{}}
	for _, service := range catalog {
		if service.Type != "compute" {
			continue
		}
		for _, endpoint := range service.Endpoints {
			region := cmp.Or(endpoint.RegionID, endpoint.Region)
			if endpoint.Interface != k.endpointInterface || s.regions[region] != nil {
				continue
			}
			s.regions[region] = &nova{
				client:    client,
				url:       gophercloud.NormalizeURL(endpoint.URL),
				region:    region,
				projectID: projectID,
				refuse:    k.Refuse,
			}
		}
	}
	return s
}

func (s *session) regionNames() []string { return slices.Sorted(maps.Keys(s.regions)) }

func (s *session) nova(region string) (*nova, error) {
	if api := s.regions[region]; api != nil {
		return api, nil
	}
	return nil, fmt.Errorf("the catalogue has no compute endpoint in region %q, only in %s", text.Clip(region, 64), text.List(s.regionNames(), 8))
}

// statusOf returns the status and body of a reply that the SDK did not expect, or 0.
func statusOf(err error) (int, []byte) {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return reply.Actual, reply.Body
}
