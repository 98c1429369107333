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
	// defaultQuota is a project's calls an hour, until a reply says otherwise.
	defaultQuota = 3600
	// quotaDivisor leaves us a third, as the controller manager, the CSI driver and the autoscaler draw on the same quota.
	quotaDivisor = 3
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
	if strings.ContainsFunc(token, isSpaceOrNotPlainASCII) {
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
	client := sdk.NewClient(
		sdk.WithToken(token),
		sdk.WithEndpoint(endpoint),
		sdk.WithHTTPClient(httpClient),
		sdk.WithRetryOpts(sdk.RetryOpts{MaxRetries: 0}),
		sdk.WithApplication("node-cleanup", ""),
	)
	return &api{client: client, gate: env.Gate}, nil
}

func isSpaceOrNotPlainASCII(r rune) bool { return r <= ' ' || r > '~' }

// server returns nil and no error if the API says that there is no such server.
func (a *api) server(ctx context.Context, id string) (*server, error) {
	var body struct {
		Server *server `json:"server"`
	}
	_, err := a.get(ctx, "/servers/"+id, &body)
	switch {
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
	if paging == nil || paging.PerPage < 1 {
		return page{}, errNotAPI
	}
	if servers == nil || len(servers) > perPage {
		return page{}, errNotAPI
	}
	if slices.ContainsFunc(servers, lacksID) {
		return page{}, errNotAPI
	}
	listedSoFar := (number-1)*paging.PerPage + len(servers)
	more := paging.NextPage != 0 || paging.TotalEntries > listedSoFar
	switch {
	case paging.Page != number:
		return page{}, errors.New("hcloud sent another page of servers than the one asked for")
	case more && len(servers) != paging.PerPage:
		return page{}, errors.New("hcloud cut a page of servers short")
	case !slices.IsSortedFunc(servers, compareIDs):
		return page{}, errors.New("hcloud did not list the servers in order of id")
	}
	return page{servers: servers, more: more, last: paging.LastPage}, nil
}

// network returns the id of the project's network of that id or name.
func (a *api) network(ctx context.Context, idOrName string) (int64, error) {
	number, err := strconv.ParseUint(idOrName, 10, 63)
	if err != nil {
		return a.networkByName(ctx, idOrName)
	}
	id, err := a.networkByID(ctx, number)
	if errors.Is(err, errNotFound) {
		// A network's name can be all digits.
		return a.networkByName(ctx, idOrName)
	}
	return id, err
}

func (a *api) networkByID(ctx context.Context, id uint64) (int64, error) {
	var body schema.NetworkGetResponse
	if _, err := a.get(ctx, fmt.Sprintf("/networks/%d", id), &body); err != nil {
		return 0, err
	}
	if body.Network.ID == 0 {
		return 0, errNotAPI
	}
	return body.Network.ID, nil
}

func (a *api) networkByName(ctx context.Context, name string) (int64, error) {
	var body schema.NetworkListResponse
	if _, err := a.get(ctx, "/networks?name="+url.QueryEscape(name), &body); err != nil {
		return 0, err
	}
	if body.Networks == nil {
		return 0, errNotAPI
	}
	for _, network := range body.Networks {
		if network.Name == name && network.ID != 0 {
			return network.ID, nil
		}
	}
	return 0, fmt.Errorf("the token's project has no network %q; check that the token is of the cluster's project", name)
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
	a.updateRation(reply.Meta.Ratelimit.Limit)
	return reply.Meta, explain(reply.StatusCode, err)
}

// updateRation holds us to our share of the last quota that a reply named. reportedQuota is 0 if this reply named none.
func (a *api) updateRation(reportedQuota int) {
	if reportedQuota > 0 {
		a.quota.Store(int64(reportedQuota))
	}
	quota := cmp.Or(a.quota.Load(), defaultQuota)
	share := int(quota) / quotaDivisor
	a.gate.Ration(max(share, 1))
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
