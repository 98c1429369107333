package openstack

import (
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const scheme = "openstack://"

func providerID(region, server string) string { return scheme + region + "/" + server }

// splitID returns the parts of a providerID. The region is empty if it names none.
func splitID(id string) (region, server string) {
	rest := strings.TrimPrefix(id, scheme)
	if region, server, ok := strings.Cut(rest, "/"); ok {
		return region, server
	}
	return "", rest
}

// Parse implements existence.Provider.
func (p *provider) Parse(id string) (existence.ID, error) {
	region, server := splitID(id)
	legacy := strings.HasPrefix(id, "/") && connect.IsUUID(server)
	switch {
	case !strings.HasPrefix(id, scheme) && !legacy:
		return existence.ID{}, existence.ErrNotMine
	case !connect.IsUUID(server):
		return existence.ID{}, errors.New("expected openstack:///<server UUID> or openstack://<region>/<server UUID>")
	case region != "" && p.onlyRegions && !slices.Contains(p.regions, region):
		return existence.ID{}, existence.ErrNotMine
	}
	parsed := existence.ID{Key: providerID(region, strings.ToLower(server)), Scope: region}
	if region == "" {
		parsed.Scope = strings.Join(p.regions, ", ")
	}
	return parsed, nil
}
