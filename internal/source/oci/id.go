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
	idPrefix      = "oci://"
	ocidPrefix    = "ocid1."
	maxOCIDLength = 255
	// maxLabelLength is the limit for one label of a host name.
	maxLabelLength = 63
)

// sdkGlobals guards what the SDK changes with no lock: its tables of regions, when it meets a name that it
// does not know, and the addresses of the metadata service, at each sign-in.
var sdkGlobals sync.Mutex

// region is a region's full name, and the domain of its realm.
type region struct {
	name, domain string
	// known is false if the SDK has not heard of the region, and guesses the realm.
	known bool
}

// findRegion takes a name such as us-ashburn-1, or a key such as iad.
func findRegion(name string) (region, error) {
	name = strings.ToLower(name)
	if !isLabel(name) {
		return region{}, errors.New("the region must be a name such as eu-frankfurt-1")
	}
	sdkGlobals.Lock()
	defer sdkGlobals.Unlock()
	found := common.StringToRegion(name)
	_, err := found.RealmID()
	return region{name: string(found), domain: found.SecondLevelDomain(), known: err == nil}, nil
}

// parseID reads ocid1.instance.<realm>.<region>[.<more>].<unique>. The region
// becomes part of a host name, so it must be a known one or one of those named.
func parseID(providerID string, named []string) (infra.ID, error) {
	ocid, prefixed := strings.CutPrefix(providerID, idPrefix)
	if !prefixed && !strings.HasPrefix(ocid, ocidPrefix) {
		return infra.ID{}, infra.ErrNotMine
	}
	ocid = strings.ToLower(ocid)
	if !isOCID(ocid) {
		return infra.ID{}, errors.New("expected oci://ocid1.instance.<realm>.<region>.<id>")
	}
	parts := strings.Split(ocid, ".")
	resourceType := parts[1]
	regionName := parts[3]
	if resourceType != "instance" {
		// A virtual node, say, has no machine.
		return infra.ID{}, infra.ErrNotMine
	}
	in, err := findRegion(regionName)
	if err != nil {
		return infra.ID{}, err
	}
	if !in.known && !slices.Contains(named, in.name) {
		return infra.ID{}, errors.New("its region is unknown; if it is a new one, add it to the source's regions")
	}
	return infra.ID{Key: idPrefix + ocid, Scope: in.name}, nil
}

// isOCID says whether s has the form ocid1.<type>.<realm>.<region>[.<more>].<unique>, in lower case.
func isOCID(s string) bool {
	if !strings.HasPrefix(s, ocidPrefix) {
		return false
	}
	if len(s) > maxOCIDLength || !hasOnlyHostCharacters(s) {
		return false
	}
	parts := strings.Split(s, ".")
	unique := parts[len(parts)-1]
	return len(parts) >= 5 && unique != ""
}

// isLabel says whether s can be one label of a host name.
func isLabel(s string) bool {
	if s == "" || len(s) > maxLabelLength {
		return false
	}
	return hasOnlyHostCharacters(s) && !strings.Contains(s, ".")
}

func hasOnlyHostCharacters(s string) bool {
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}
