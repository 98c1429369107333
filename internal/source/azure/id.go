package azure

import (
	"errors"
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
	maxNameLength        = 90
)

var errIDForm = errors.New("expected azure:///subscriptions/<id>/resourceGroups/<group>/providers/Microsoft.Compute/" +
	" and then virtualMachines/<name> or virtualMachineScaleSets/<set>/virtualMachines/<number>")

// collection is what one list returns: the members of a Uniform scale set or, with no set, a group's other VMs.
type collection struct{ subscription, group, set string }

// withSet returns the collection of that scale set in the same group.
func (c collection) withSet(set string) collection {
	c.set = set
	return c
}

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

// The forms of a VM's resource id, in lower case. A * stands for a name.
const (
	vmForm     = "subscriptions/*/resourcegroups/*/providers/microsoft.compute/virtualmachines/*"
	memberForm = "subscriptions/*/resourcegroups/*/providers/microsoft.compute/virtualmachinescalesets/*/virtualmachines/*"
)

var errBadName = errors.New("no VM or scale set can have that name")

func parseResourceID(path string) (resource, error) {
	path = strings.ToLower(strings.Trim(path, "/"))
	if names, ok := matchForm(vmForm, path); ok {
		return newVMResource(names[0], names[1], names[2])
	}
	if names, ok := matchForm(memberForm, path); ok {
		return newMemberResource(names[0], names[1], names[2], names[3])
	}
	return resource{}, errIDForm
}

// matchForm returns the segments of the path that stand where the form has a *.
func matchForm(form, path string) (names []string, ok bool) {
	wanted := strings.Split(form, "/")
	segments := strings.Split(path, "/")
	if len(segments) != len(wanted) {
		return nil, false
	}
	for i, segment := range segments {
		if wanted[i] == "*" {
			names = append(names, segment)
			continue
		}
		if segment != wanted[i] {
			return nil, false
		}
	}
	return names, true
}

func newVMResource(subscription, groupName, name string) (resource, error) {
	group, err := newGroup(subscription, groupName)
	if err != nil {
		return resource{}, err
	}
	if !isName(name) {
		return resource{}, errBadName
	}
	return resource{collection: group, name: name}, nil
}

// newMemberResource tells a Uniform member, which has a number, from a Flexible one, which only the VM API can read.
func newMemberResource(subscription, groupName, set, name string) (resource, error) {
	plainVM, err := newVMResource(subscription, groupName, name)
	if err != nil {
		return resource{}, err
	}
	if !isName(set) {
		return resource{}, errBadName
	}

	// A Uniform member is named <number> or <set>_<number>.
	underscore := strings.LastIndexByte(name, '_')
	hasPrefix := underscore >= 0
	suffix := name[underscore+1:]
	if hasPrefix && len(suffix) == flexibleSuffixLength {
		return plainVM, nil
	}
	number, err := strconv.ParseUint(suffix, 10, 64)
	if err != nil {
		return plainVM, nil //nolint:nilerr // A name that ends in no number is a Flexible member's.
	}
	if hasPrefix && name[:underscore] != set {
		return resource{}, errors.New("the member is named after another scale set")
	}
	return resource{collection: plainVM.withSet(set), name: strconv.FormatUint(number, 10)}, nil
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
	if name == "" || utf8.RuneCountInString(name) > maxNameLength {
		return false
	}
	if strings.HasSuffix(name, ".") {
		return false
	}
	for _, r := range name {
		allowed := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.()", r)
		if !allowed {
			return false
		}
	}
	return true
}
