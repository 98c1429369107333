package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	apiVersion = "/20160918"
	// An instance comes with up to 32 kB of metadata, so a page of 1,000 could pass the bound on a reply.
	pageSize  = "200"
	mostPages = 1000
)

// client calls the Core Services API. Of the SDK it uses the signer alone: package core
// fills hundreds of maps when the program starts, whether or not anyone uses OCI.
type client struct {
	connect.Session[identity]
	http     *http.Client
	endpoint string
}

// get decodes one reply into out, and returns the token of the next page.
func (c *client) get(ctx context.Context, region, path string, query url.Values, out any) (string, error) {
	reply, err := send(ctx, c.http, connect.Call{
		URL:    cmp.Or(c.endpoint, "https://iaas."+region+"."+c.Token.home.domain) + apiVersion + path + strings.TrimSuffix("?"+query.Encode(), "?"),
		Header: http.Header{"Accept": {"application/json"}},
		Sign:   signAt(c.Now(), common.DefaultRequestSigner(c.Token)),
	})
	if reply.Status == http.StatusUnauthorized {
		c.Refuse()
	}
	if err != nil {
		return "", err
	}
	if json.Unmarshal(reply.Body, out) != nil {
		return "", errIncomplete
	}
	return reply.Header.Get("opc-next-page"), nil
}

// listAll returns the items of every page; after an error, those read so far.
func listAll[Item any](ctx context.Context, c *client, region, path string, query url.Values) (all []Item, err error) {
	query.Set("limit", pageSize)
	err = connect.EachPage(mostPages, func(string) (connect.Page, error) {
		var items []Item
		next, err := c.get(ctx, region, path, query, &items)
		if all = append(all, items...); items == nil {
			return connect.Page{}, cmp.Or(err, errIncomplete)
		}
		query.Set("page", next)
		return connect.Page{Entries: len(items), Next: next}, err
	})
	return all, err
}
