package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
	"nodecleanup.dev/node-cleanup/internal/existence/selfhosted"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// renewEarly is how long before its end a token is replaced.
const renewEarly = 5 * time.Minute

var errRefused = errors.New("the credential was refused by Keystone (401); it may be wrong, expired, or without a role in the project")

// keystone logs in between rounds of calls, never within one. The SDK's own
// re-authentication is off, so no reply of Keystone's can pass for one of Nova's.
type keystone struct {
	env               *connect.Env
	client            *http.Client
	url               string
	auth              gophercloud.AuthOptions
	endpointInterface string
	// projectID, if set, is the only project that a token may be for.
	projectID string

	session     *session
	pausedUntil time.Time
}

// session is one token, and the compute endpoints that came with it.
type session struct {
	regions map[string]*nova
	renewAt time.Time
	refused atomic.Bool
}

// use runs the work, and runs it again with a new token if Nova refused an old one.
func (k *keystone) use(ctx context.Context, work func(*session)) error {
	if k.session != nil && !k.session.refused.Load() && k.env.Now().Before(k.session.renewAt) {
		if work(k.session); !k.session.refused.Load() {
			return nil
		}
	}
	var err error
	if k.session, err = k.login(ctx); err != nil {
		return err
	}
	work(k.session)
	return nil
}

func (k *keystone) login(ctx context.Context) (*session, error) {
	if k.env.Now().Before(k.pausedUntil) {
		return nil, errRefused
	}
	client := &gophercloud.ProviderClient{HTTPClient: *k.client}
	client.UserAgent.Prepend("node-cleanup")
	reply := tokens.Create(ctx, &gophercloud.ServiceClient{ProviderClient: client, Endpoint: k.url}, &k.auth)
	switch status, _ := statusOf(reply.Err); {
	case status == http.StatusUnauthorized:
		if k.auth.Password != "" {
			k.pausedUntil = k.env.Now().Add(selfhosted.PasswordPause)
		}
		return nil, errRefused
	case status != 0:
		return nil, fmt.Errorf("the login got HTTP %d from Keystone; check auth-url and the credential", status)
	case reply.Err != nil:
		return nil, selfhosted.NoReply("Keystone", reply.Err)
	}

	var token struct {
		ExpiresAt time.Time             `json:"expires_at"`
		Project   tokens.Project        `json:"project"`
		Catalog   []tokens.CatalogEntry `json:"catalog"`
	}
	client.TokenID = reply.Header.Get("X-Subject-Token")
	k.env.Conceal(client.TokenID)
	switch {
	case client.TokenID == "" || reply.ExtractInto(&token) != nil:
		return nil, errors.New("the reply to the login holds no token; check auth-url")
	case token.Project.ID == "":
		return nil, errors.New("the token is for no project; set tenant-id or project_id in the Secret")
	case k.projectID != "" && token.Project.ID != k.projectID:
		return nil, fmt.Errorf("the credential is for project %s, not %s", token.Project.ID, k.projectID)
	}
	return k.newSession(client, token.Catalog, token.ExpiresAt)
}

func (k *keystone) newSession(client *gophercloud.ProviderClient, catalog []tokens.CatalogEntry, expires time.Time) (*session, error) {
	s := &session{regions: map[string]*nova{}, renewAt: expires.Add(-renewEarly)}
	for _, service := range catalog {
		for _, endpoint := range service.Endpoints {
			region := cmp.Or(endpoint.RegionID, endpoint.Region)
			if service.Type == "compute" && endpoint.Interface == k.endpointInterface && s.regions[region] == nil {
				s.regions[region] = &nova{client: client, url: gophercloud.NormalizeURL(endpoint.URL), region: region, refused: &s.refused}
			}
		}
	}
	if len(s.regions) == 0 {
		return nil, fmt.Errorf("the catalogue has no %s compute endpoint", k.endpointInterface)
	}
	return s, nil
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
