package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	apiVersion = "/20160918"
	// An instance comes with up to 32 kB of metadata, so a page of 1,000 could pass the bound on a reply.
	pageSize = "200"
	maxPages = 1000
)

// client calls the Core Services API. Only the SDK's signer is used, as its package core
// fills hundreds of maps when the program starts, whether or not anyone uses OCI.
type client struct {
	connect.Session[identity]
	http     *http.Client
	endpoint string
}

// get decodes one reply into out, and returns the token of the next page.
func (c *client) get(ctx context.Context, region, path string, query url.Values, out any) (string, error) {
	reply, err := send(ctx, c.http, connect.Call{
		URL:    c.url(region, path, query),
		Header: http.Header{"Accept": {"application/json"}},
		Sign:   signAt(c.Now(), common.DefaultRequestSigner(c.Token)),
	})
	if reply.Status == http.StatusUnauthorized {
		c.Refuse()
	}
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(reply.Body, out); err != nil {
		return "", errIncomplete
	}
	return reply.Header.Get("opc-next-page"), nil
}

func (c *client) url(region, path string, query url.Values) string {
	endpoint := cmp.Or(c.endpoint, "https://iaas."+region+"."+c.Token.home.domain)
	address := endpoint + apiVersion + path
	if len(query) == 0 {
		return address
	}
	return address + "?" + query.Encode()
}

// listAll returns the items of every page; after an error, those read so far.
func listAll[Item any](ctx context.Context, c *client, region, path string, query url.Values) ([]Item, error) {
	query.Set("limit", pageSize)
	var all []Item
	err := connect.EachPage(maxPages, func(token string) (connect.Page, error) {
		if token != "" {
			query.Set("page", token)
		}
		var items []Item
		next, err := c.get(ctx, region, path, query, &items)
		// A page that failed to decode may still have given some items.
		all = append(all, items...)
		if err != nil {
			return connect.Page{}, err
		}
		if items == nil {
			return connect.Page{}, errIncomplete
		}
		return connect.Page{Entries: len(items), Next: next}, nil
	})
	return all, err
}
