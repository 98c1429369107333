package azure

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	idPrefix = "azure://"
	// Azure names a Flexible member <set>_<8 hex digits>, and those may all be decimal.
	flexibleSuffixLength = 8
)

var errIDForm = errors.New("expected azure:///subscriptions/<id>/resourceGroups/<group>/providers/Microsoft.Compute/" +
	" and then virtualMachines/<name> or virtualMachineScaleSets/<set>/virtualMachines/<number>")

// collection is what one list returns: the members of a Uniform scale set or, with no set, a group's other VMs.
type collection struct{ subscription, group, set string }

// resource is the address of a VM, in lower case, as Azure ignores case.
type resource struct {
	collection
	name string
}

func (r resource) providerID() string {
	parent := ""
	if r.set != "" {
		parent = "/virtualMachineScaleSets/" + r.set
	}
	return idPrefix + "/subscriptions/" + r.subscription + "/resourceGroups/" + r.group +
		"/providers/Microsoft.Compute" + parent + "/virtualMachines/" + r.name
}

func parseProviderID(providerID string) (resource, error) {
	path, ok := strings.CutPrefix(providerID, idPrefix)
	if !ok {
		return resource{}, infra.ErrNotMine
	}
	return parseResourceID(path)
}

func parseResourceID(path string) (resource, error) {
	parts := strings.Split(strings.ToLower(strings.Trim(path, "/")), "/")
	var set string
	inSet := len(parts) == 10 && parts[6] == "virtualmachinescalesets"
	if inSet {
		set = parts[7]
		parts = slices.Delete(parts, 6, 8)
	}
	if len(parts) != 8 || parts[0] != "subscriptions" || parts[2] != "resourcegroups" ||
		parts[4] != "providers" || parts[5] != "microsoft.compute" || parts[6] != "virtualmachines" {
		return resource{}, errIDForm
	}
	group, err := newGroup(parts[1], parts[3])
	if err != nil {
		return resource{}, err
	}
	if !isName(parts[7]) || inSet && !isName(set) {
		return resource{}, errors.New("no VM or scale set can have that name")
	}
	if inSet {
		return memberOf(group, set, parts[7])
	}
	return resource{group, parts[7]}, nil
}

// memberOf tells a Uniform member, which has a number, from a Flexible one, which only the VM API can read.
func memberOf(group collection, set, name string) (resource, error) {
	cut := strings.LastIndexByte(name, '_')
	number, err := strconv.ParseUint(name[cut+1:], 10, 64)
	switch {
	case err != nil, cut >= 0 && len(name[cut+1:]) == flexibleSuffixLength:
		return resource{group, name}, nil //nolint:nilerr // A name that ends in no number is a Flexible member's.
	case cut >= 0 && name[:cut] != set:
		return resource{}, errors.New("the member is named after another scale set")
	}
	group.set = set
	return resource{group, strconv.FormatUint(number, 10)}, nil
}

func newGroup(subscription, group string) (collection, error) {
	id, err := uuid.Parse(subscription)
	if err != nil {
		return collection{}, errors.New("the subscription's id is not a UUID")
	}
	if !isName(group) {
		return collection{}, errors.New("no resource group can have that name")
	}
	return collection{subscription: id.String(), group: strings.ToLower(group)}, nil
}

// isName admits nothing that could leave its segment of a URL's path.
func isName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= 90 && !strings.HasSuffix(name, ".") &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.()", r)
		})
}
