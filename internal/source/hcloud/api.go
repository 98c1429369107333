package hcloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	sdk "github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// perPage is the most that the API gives.
	perPage = 50
	// usualQuota is a project's calls an hour, until a reply says otherwise.
	usualQuota = 3600
	// The controller manager, the CSI driver and the autoscaler draw on the same quota.
	quotaShare = 3
)

var (
	errNotFound = errors.New("hcloud answered not_found; check the endpoint")
	errNotAPI   = errors.New("the reply is not one of the hcloud API; check the endpoint, which ends in /v1")
)

// api makes the calls, and refuses any reply that is not whole.
type api struct {
	client *sdk.Client
	gate   *connect.Gate
	quota  atomic.Int64
}

func newAPI(env *connect.Env) (*api, error) {
	token, err := env.Secret.Require("token", "HCLOUD_TOKEN")
	if err != nil {
		return nil, err
	}
	env.Conceal(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, env.Secret.Missing("a token that is one word of plain ASCII")
	}
	endpoint, err := connect.ParseEndpoint(cmp.Or(env.Secret.Value("endpoint", "HCLOUD_ENDPOINT"), sdk.Endpoint))
	if err != nil {
		return nil, err
	}
	// RateLimit-Reset is when the whole quota is back, about an hour after a refusal. Calls come back one by one, so the usual pause will do.
	httpClient, err := env.HTTPClient(connect.HTTPOptions{})
	if err != nil {
		return nil, err
	}
	return &api{gate: env.Gate, client: sdk.NewClient(
		sdk.WithToken(token), sdk.WithEndpoint(endpoint), sdk.WithHTTPClient(httpClient),
		sdk.WithRetryOpts(sdk.RetryOpts{MaxRetries: 0}), sdk.WithApplication("node-cleanup", ""),
	)}, nil
}

// server returns nil and no error if the API says that there is no such server.
func (a *api) server(ctx context.Context, id string) (*server, error) {
	var body struct {
		Server *server `json:"server"`
	}
	switch _, err := a.get(ctx, "/servers/"+id, &body); {
	case errors.Is(err, errNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case body.Server == nil || strconv.FormatInt(body.Server.ID, 10) != id:
		return nil, errNotAPI
	}
	return body.Server, nil
}

func (a *api) page(ctx context.Context, number int) (page, error) {
	var body struct {
		Servers []server `json:"servers"`
	}
	meta, err := a.get(ctx, fmt.Sprintf("/servers?sort=id:asc&per_page=%d&page=%d", perPage, number), &body)
	if err != nil {
		return page{}, err
	}
	return checkPage(number, body.Servers, meta.Pagination)
}

// checkPage holds a reply to all that scan relies on.
func checkPage(number int, servers []server, paging *sdk.Pagination) (page, error) {
	if servers == nil || paging == nil || paging.PerPage < 1 || len(servers) > perPage || slices.ContainsFunc(servers, func(s server) bool { return s.ID < 1 }) {
		return page{}, errNotAPI
	}
	more := paging.NextPage != 0 || paging.TotalEntries > (number-1)*paging.PerPage+len(servers)
	switch {
	case paging.Page != number:
		return page{}, errors.New("hcloud sent another page of servers than the one asked for")
	case more && len(servers) != paging.PerPage:
		return page{}, errors.New("hcloud cut a page of servers short")
	case !slices.IsSortedFunc(servers, func(a, b server) int { return cmp.Compare(a.ID, b.ID) }):
		return page{}, errors.New("hcloud did not list the servers in order of id")
	}
	return page{servers: servers, more: more, last: paging.LastPage}, nil
}

// network returns the id of the project's network of that id or name.
func (a *api) network(ctx context.Context, idOrName string) (int64, error) {
	if id, err := strconv.ParseUint(idOrName, 10, 63); err == nil {
		var body schema.NetworkGetResponse
		switch _, err := a.get(ctx, fmt.Sprintf("/networks/%d", id), &body); {
		case errors.Is(err, errNotFound):
			// A name can be all digits.
		case err != nil:
			return 0, err
		case body.Network.ID == 0:
			return 0, errNotAPI
		default:
			return body.Network.ID, nil
		}
	}
	var body schema.NetworkListResponse
	if _, err := a.get(ctx, "/networks?name="+url.QueryEscape(idOrName), &body); err != nil {
		return 0, err
	}
	if body.Networks == nil {
		return 0, errNotAPI
	}
	for _, network := range body.Networks {
		if network.Name == idOrName && network.ID != 0 {
			return network.ID, nil
		}
	}
	return 0, fmt.Errorf("the token's project has no network %q; check that the token is of the cluster's project", idOrName)
}

func (a *api) get(ctx context.Context, path string, body any) (sdk.Meta, error) {
	request, err := a.client.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return sdk.Meta{}, err
	}
	reply, err := a.client.Do(request, body)
	if reply == nil || reply.Response == nil {
		return sdk.Meta{}, fmt.Errorf("calling hcloud: %w", connect.WithoutURL(err))
	}
	if quota := reply.Meta.Ratelimit.Limit; quota > 0 {
		a.quota.Store(int64(quota))
	}
	a.gate.Ration(max(int(cmp.Or(a.quota.Load(), usualQuota))/quotaShare, 1))
	return reply.Meta, explain(reply.StatusCode, err)
}

// explain leaves out the SDK's correlation id, which differs from call to call.
func explain(status int, err error) error {
	refusal, refused := errors.AsType[sdk.Error](err)
	switch {
	case status == http.StatusOK && err == nil:
		return nil
	case status == http.StatusNotFound && refusal.Code == sdk.ErrorCodeNotFound:
		return errNotFound
	case status == http.StatusUnauthorized:
		return errors.New("hcloud refused the token (401); put a valid one in the Secret")
	case refused:
		return fmt.Errorf("hcloud answered %d %s: %s", status, refusal.Code, refusal.Message)
	case status >= http.StatusInternalServerError:
		return fmt.Errorf("hcloud answered %d %s", status, http.StatusText(status))
	}
	return fmt.Errorf("status %d: %w", status, errNotAPI)
}
