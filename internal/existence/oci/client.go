package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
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
	http     *http.Client
	now      func() time.Time
	endpoint string
	signIn   signIn

	identity identity
	// refused is set by a 401, so that the next round signs in again.
	refused atomic.Bool
}

// prepare comes first in each round.
func (c *client) prepare(ctx context.Context) error {
	expiring := !c.identity.expires.IsZero() && c.now().Add(renewEarly).After(c.identity.expires)
	if c.identity.key != nil && !expiring && !c.refused.Load() {
		return nil
	}
	fresh, err := c.signIn(ctx)
	if err != nil {
		return err
	}
	c.identity = fresh
	c.refused.Store(false)
	return nil
}

// get decodes one reply into out, and returns the token of the next page.
func (c *client) get(ctx context.Context, region, path string, query url.Values, out any) (string, error) {
	service := cmp.Or(c.endpoint, "https://iaas."+region+"."+c.identity.home.domain)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, service+apiVersion+path, nil)
	if err != nil {
		return "", err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Accept", "application/json")
	if err := sign(request, common.DefaultRequestSigner(c.identity), c.now()); err != nil {
		return "", err
	}
	body, header, err := send(c.http, request)
	if refusal, ok := errors.AsType[*apiError](err); ok && refusal.status == http.StatusUnauthorized {
		c.refused.Store(true)
	}
	if err != nil {
		return "", err
	}
	if json.Unmarshal(body, out) != nil {
		return "", errIncomplete
	}
	return header.Get("opc-next-page"), nil
}

// listAll returns the items of every page; after an error, those read so far.
func listAll[Item any](ctx context.Context, c *client, region, path string, query url.Values) ([]Item, error) {
	query.Set("limit", pageSize)
	var all []Item
	for asked := map[string]bool{}; len(asked) < mostPages; {
		var items []Item
		next, err := c.get(ctx, region, path, query, &items)
		all = append(all, items...)
		switch {
		case err != nil:
			return all, err
		case items == nil:
			return all, errIncomplete
		case next == "":
			return all, nil
		case asked[next]:
			return all, errors.New("the list repeats a page")
		}
		asked[next] = true
		query.Set("page", next)
	}
	return all, fmt.Errorf("the list has over %d pages", mostPages)
}
