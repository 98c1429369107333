package openstack

import (
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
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

// Parse implements infra.Provider.
func (p *provider) Parse(id string) (infra.ID, error) {
	region, server := splitID(id)
	isLegacy := strings.HasPrefix(id, "/") && infra.IsUUID(server)
	if !strings.HasPrefix(id, scheme) && !isLegacy {
		return infra.ID{}, infra.ErrNotMine
	}
	if !infra.IsUUID(server) {
		return infra.ID{}, errors.New("expected openstack:///<server UUID> or openstack://<region>/<server UUID>")
	}
	key := providerID(region, strings.ToLower(server))
	if region == "" {
		return infra.ID{Key: key, Scope: strings.Join(p.regions, ", ")}, nil
	}
	if p.onlyRegions && !slices.Contains(p.regions, region) {
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: key, Scope: region}, nil
}

// ProviderIDFor implements infra.UUIDReader. A server's id is its system UUID.
func (*provider) ProviderIDFor(uuid string) string { return providerID("", "") + uuid }
