package proxmox

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	scheme  = "proxmox://"
	minVMID = 100
	maxVMID = 999_999_999
)

func vmProviderID(region string, vmid int) string { return scheme + region + "/" + strconv.Itoa(vmid) }

// splitID returns a vmid of 0 for an id that holds none.
func splitID(id string) (region string, vmid int) {
	region, number, _ := strings.Cut(strings.TrimPrefix(id, scheme), "/")
	parsed, err := strconv.ParseUint(number, 10, 31)
	if err != nil || parsed < minVMID || parsed > maxVMID {
		return "", 0
	}
	return region, int(parsed)
}

// Parse implements infra.Provider.
func (p *provider) Parse(id string) (infra.ID, error) {
	rest, ours := strings.CutPrefix(id, scheme)
	if !ours {
		return infra.ID{}, infra.ErrNotMine
	}
	if infra.IsUUID(rest) && !infra.IsUnsetUUID(rest) {
		return infra.ID{Key: strings.ToLower(id)}, nil
	}
	region, vmid := splitID(id)
	if vmid == 0 {
		return infra.ID{}, errors.New("expected proxmox://<region>/<VMID> or proxmox://<UUID>")
	}
	if !slices.ContainsFunc(p.clusters, func(c *cluster) bool { return c.region == region }) {
		// Every cluster has the same VMIDs, so no other cluster may answer for this region.
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: vmProviderID(region, vmid), Scope: region}, nil
}

// swapped returns a UUID in the other byte order, in which some firmware reports it.
func swapped(u string) string { return infra.ByteOrders(u)[1] }
