// Package webhook asks an inventory of the user's own, in the protocol of docs/sources/webhook.openapi.yaml.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	idsPerCall  = 500
	maxIDLength = 1024
	maxPages    = 1000
)

// Traits returns the fixed facts about an inventory. Its prefixes are the policy's to name.
func Traits() infra.Traits {
	return infra.Traits{Kind: "webhook", Keys: infra.ByName | infra.ByAddress | infra.ByUUID}
}

type provider struct {
	client   *client
	prefixes []string
	header   header
}

// New returns the provider for the inventory at the Secret's URL.
func New(spec v1alpha1.WebhookSource, env *connect.Env) (infra.Provider, error) {
	for _, prefix := range spec.ProviderIDPrefixes {
		if infra.NamesNoMachine(prefix) {
			return nil, fmt.Errorf("providerIDPrefixes: %q names no machine; leave it out and set matchBy", prefix)
		}
	}
	client, err := newClient(env)
	if err != nil {
		return nil, err
	}
	return &provider{client: client, prefixes: spec.ProviderIDPrefixes, header: header{APIVersion: apiVersion, Scope: spec.Scope}}, nil
}

// Parse takes the longest prefix as the scope: an inventory that sees vSphere has not shown that it sees MAAS.
func (p *provider) Parse(providerID string) (infra.ID, error) {
	var scope string
	for _, prefix := range p.prefixes {
		if strings.HasPrefix(providerID, prefix) && len(prefix) > len(scope) {
			scope = prefix
		}
	}
	_, rest, _ := strings.Cut(providerID, "://")
	switch {
	case scope == "":
		return infra.ID{}, infra.ErrNotMine
	case strings.Trim(rest, "/ ") == "":
		return infra.ID{}, errors.New("it names no machine")
	case len(providerID) > maxIDLength || !utf8.ValidString(providerID):
		return infra.ID{}, fmt.Errorf("expected at most %d bytes of UTF-8", maxIDLength)
	}
	return infra.ID{Key: providerID, Scope: scope}, nil
}

func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	lookups := make([]infra.Lookup, 0, len(ids))
	for batch := range slices.Chunk(ids, idsPerCall) {
		request := lookupRequest{header: p.header, Direct: direct}
		for _, id := range batch {
			request.ProviderIDs = append(request.ProviderIDs, id.Key)
		}
		// Two Nodes can have one providerID.
		slices.Sort(request.ProviderIDs)
		request.ProviderIDs = slices.Compact(request.ProviderIDs)

		var reply lookupReply
		if err := p.client.post(ctx, "/v1/lookup", request, &reply); err != nil {
			lookups = append(lookups, infra.FailAll(batch, err)...)
		} else {
			lookups = append(lookups, reply.lookups(batch)...)
		}
	}
	return lookups
}

func (p *provider) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	request := listRequest{header: p.header, Keys: keyNames(keys)}
	inventory := infra.Inventory{Gaps: map[infra.Keys]error{}}
	seenTokens := map[string]bool{}
	for len(seenTokens) < maxPages && len(inventory.Machines) <= connect.MaxListed {
		var reply listReply
		if err := p.client.post(ctx, "/v1/list", request, &reply); err != nil {
			return infra.Inventory{}, err
		}
		if err := reply.addTo(&inventory); err != nil {
			return infra.Inventory{}, err
		}
		if reply.NextPageToken == "" {
			return inventory, nil
		}
		if seenTokens[reply.NextPageToken] {
			return infra.Inventory{}, errors.New("the webhook sent the same nextPageToken twice")
		}
		seenTokens[reply.NextPageToken] = true
		request.PageToken = reply.NextPageToken
	}
	return infra.Inventory{}, fmt.Errorf("the webhook's list goes on past %d pages or %d machines; narrow it with scope", maxPages, connect.MaxListed)
}
