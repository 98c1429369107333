package oci

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	idPrefix    = "oci://"
	ocidPrefix  = "ocid1."
	longestOCID = 255
)

// regionTables guards the SDK's tables, which it extends, with no lock, when it meets a name that it does not know.
var regionTables sync.Mutex

// region is a region's full name, and the domain of its realm.
type region struct {
	name, domain string
	// known is false if the SDK has not heard of it, and guesses the realm.
	known bool
}

// findRegion takes a name such as us-ashburn-1, or a key such as iad.
func findRegion(name string) (region, error) {
	if name = strings.ToLower(name); len(name) > 63 || name == "" || !onlyLabels(name) || strings.Contains(name, ".") {
		return region{}, errors.New("the region must be a name such as eu-frankfurt-1")
	}
	regionTables.Lock()
	defer regionTables.Unlock()
	found := common.StringToRegion(name)
	_, err := found.RealmID()
	return region{string(found), found.SecondLevelDomain(), err == nil}, nil
}

// parseID reads ocid1.instance.<realm>.<region>[.<more>].<unique>. The region
// becomes part of a host name, so it must be a known one or one of those named.
func parseID(providerID string, named []string) (infra.ID, error) {
	ocid, prefixed := strings.CutPrefix(providerID, idPrefix)
	if !prefixed && !strings.HasPrefix(ocid, ocidPrefix) {
		return infra.ID{}, infra.ErrNotMine
	}
	ocid = strings.ToLower(ocid)
	parts := strings.Split(ocid, ".")
	switch {
	case !strings.HasPrefix(ocid, ocidPrefix) || len(ocid) > longestOCID || !onlyLabels(ocid) || len(parts) < 5 || parts[len(parts)-1] == "":
		return infra.ID{}, errors.New("expected oci://ocid1.instance.<realm>.<region>.<id>")
	case parts[1] != "instance":
		// A virtual node, say, has no machine.
		return infra.ID{}, infra.ErrNotMine
	}
	in, err := findRegion(parts[3])
	if err != nil {
		return infra.ID{}, err
	}
	if !in.known && !slices.Contains(named, in.name) {
		return infra.ID{}, errors.New("its region is unknown; if it is a new one, add it to the source's regions")
	}
	return infra.ID{Key: idPrefix + ocid, Scope: in.name}, nil
}

func onlyLabels(s string) bool {
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}
