package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const maxPages = 200

// microversions are tried in turn: 2.90 shows host names, and 2.69 the servers of a cell that is down.
var microversions = [...]string{"2.90", "2.69", ""}

// nova is the compute API of one region.
type nova struct {
	client *gophercloud.ProviderClient
	url    string
	region string
	// projectID is the token's.
	projectID string
	// version is an index into microversions.
	version atomic.Int32
	refuse  func()
}

// get returns the microversion that Nova says it used.
func (n *nova) get(ctx context.Context, path string, into any) (string, error) {
	for {
		version := n.version.Load()
		service := gophercloud.ServiceClient{ProviderClient: n.client, Type: "compute", Microversion: microversions[version]}
		reply, err := service.Get(ctx, n.url+path, into, nil) //nolint:bodyclose // The SDK closes it.
		if err == nil {
			return reply.Header.Get("X-OpenStack-Nova-API-Version"), nil
		}
		status, _ := statusOf(err)
		if status != http.StatusNotAcceptable || service.Microversion == "" {
			return "", err
		}
		// This Nova is too old for the microversion. A parallel call may have stepped down already.
		n.version.CompareAndSwap(version, version+1)
	}
}

// explain leaves out the reply's body, which holds request ids and whatever a proxy echoes.
func (n *nova) explain(err error) error {
	status, _ := statusOf(err)
	switch status {
	case 0:
		return connect.NoReply("region "+n.region, err)
	case http.StatusUnauthorized:
		n.refuse()
		return n.problem("Nova refuses the token (401)")
	case http.StatusForbidden:
		return n.problem("Nova denies the read (403); the credential needs the reader role in the project")
	case http.StatusInternalServerError:
		return n.problem("unexpected HTTP 500 from Nova, which also answers so when Neutron is down, or a cell's database refuses it")
	default:
		return n.problem(fmt.Sprintf("unexpected HTTP %d from Nova's endpoint", status))
	}
}

func (n *nova) problem(what string) error { return errors.New("region " + n.region + ": " + what) }

// server returns nil if Nova says, in its own words, that it has no server of that id.
func (n *nova) server(ctx context.Context, id string) (*server, error) {
	var reply struct {
		Server server `json:"server"`
	}
	_, err := n.get(ctx, "servers/"+id, &reply)
	status, body := statusOf(err)
	switch {
	case status == http.StatusNotFound && saysNotFound(body, id):
		return nil, nil
	case err != nil:
		return nil, n.explain(err)
	case !strings.EqualFold(reply.Server.ID, id):
		return nil, n.problem("the reply does not hold the server that was asked for")
	}
	return &reply.Server, nil
}

func saysNotFound(body []byte, id string) bool {
	var fault struct {
		ItemNotFound struct {
			Message string `json:"message"`
		} `json:"itemNotFound"`
	}
	if err := json.Unmarshal(body, &fault); err != nil {
		return false
	}
	return strings.Contains(fault.ItemNotFound.Message, id)
}

// listing is what a list returned, even if it then failed.
type listing struct {
	servers []server
	pages   int
	// microversion is empty if Nova used none.
	microversion string
}

// list pages by marker. It does not follow Nova's links, which often name an internal host.
func (n *nova) list(ctx context.Context, query url.Values, pageLimit int) (listing, error) {
	type link struct {
		Rel string `json:"rel"`
	}
	var all listing
	seenMarkers := map[string]bool{}
	for all.pages < pageLimit && len(all.servers) <= connect.MaxListed {
		var page struct {
			Servers []server `json:"servers"`
			Links   []link   `json:"servers_links"`
		}
		path := strings.TrimSuffix("servers/detail?"+query.Encode(), "?")
		var err error
		all.microversion, err = n.get(ctx, path, &page)
		if err != nil {
			return all, n.explain(err)
		}
		lacksID := slices.ContainsFunc(page.Servers, func(s server) bool { return s.ID == "" })
		if page.Servers == nil || lacksID {
			return all, n.problem("the reply is no list of servers")
		}
		all.servers = append(all.servers, page.Servers...)
		all.pages++
		if !slices.Contains(page.Links, link{Rel: "next"}) {
			return all, nil
		}
		if len(page.Servers) == 0 {
			break
		}
		marker := page.Servers[len(page.Servers)-1].ID
		if seenMarkers[marker] {
			break
		}
		seenMarkers[marker] = true
		query.Set("marker", marker)
	}
	return all, n.problem("the list of servers does not end")
}

// changedSince is the one list in which a user sees soft-deleted servers.
func (n *nova) changedSince(ctx context.Context, since time.Time) ([]server, error) {
	changed, err := n.list(ctx, url.Values{"changes-since": {text.Time(since)}}, maxPages)
	return changed.servers, err
}

// doubt says why a list that ended well may yet lack a server. Nova skips a cell that is down, and
// owns up to it only from microversion 2.69, and only in what room is left on an unfiltered first page.
func (l listing) doubt() string {
	const fix = "; match by SystemUUID alone, or give the Node a providerID or the provider-id annotation"
	switch {
	case slices.ContainsFunc(l.servers, server.inDownCell):
		return "a Nova cell is down, so the list of servers is incomplete"
	case l.pages > 1:
		return "the servers fill more than one page, so Nova would not show that a cell is down" + fix
	case l.microversion != microversions[0] && l.microversion != microversions[1]:
		return "without microversion 2.69, Nova would not show that a cell is down" + fix
	}
	return ""
}
