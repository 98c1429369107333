package proxmox

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	scheme      = "proxmox://"
	lowestVMID  = 100
	highestVMID = 999_999_999
)

func vmProviderID(region string, vmid int) string { return scheme + region + "/" + strconv.Itoa(vmid) }

// splitID returns a vmid of 0 for an id that holds none.
func splitID(id string) (region string, vmid int) {
	region, number, _ := strings.Cut(strings.TrimPrefix(id, scheme), "/")
	parsed, err := strconv.ParseUint(number, 10, 31)
	if err != nil || parsed < lowestVMID || parsed > highestVMID {
		return "", 0
	}
	return region, int(parsed)
}

// Parse implements infra.Provider.
func (p *provider) Parse(id string) (infra.ID, error) {
	rest, ours := strings.CutPrefix(id, scheme)
	region, vmid := splitID(id)
	switch {
	case !ours:
		return infra.ID{}, infra.ErrNotMine
	case connect.IsUUID(rest) && strings.Trim(rest, "0-") != "" && strings.Trim(rest, "fF-") != "":
		return infra.ID{Key: strings.ToLower(id)}, nil
	case vmid == 0:
		return infra.ID{}, errors.New("expected proxmox://<region>/<VMID> or proxmox://<UUID>")
	case !slices.ContainsFunc(p.clusters, func(c *cluster) bool { return c.region == region }):
		// Every cluster has the same VMIDs, so no other may answer for it.
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: vmProviderID(region, vmid), Scope: region}, nil
}

// swapped returns a UUID in the other byte order, in which some firmware reports it.
func swapped(u string) string { return infra.ByteOrders(u)[1] }
