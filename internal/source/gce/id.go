package gce

import (
	"errors"
	"regexp"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const scheme = "gce://"

// Each part of an id goes into a URL's path.
var (
	// An old project's id can start with a domain, as in example.com:shop.
	projectPattern = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]*:)?[a-z0-9][-a-z0-9]*$`)
	namePattern    = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)
)

const longestID = 300

type location struct{ project, zone string }

func (l location) String() string { return l.project + "/" + l.zone }

func (l location) instances() string { return l.project + "/zones/" + l.zone + "/instances" }

func (l location) providerID(name string) string { return scheme + l.String() + "/" + name }

func parseID(providerID string) (place location, name string, err error) {
	path, native := strings.CutPrefix(providerID, scheme)
	if !native {
		return location{}, "", infra.ErrNotMine
	}
	parts := strings.Split(path, "/")
	// Google's controller takes a host name too, of which the first label is the instance's.
	parts[len(parts)-1], _, _ = strings.Cut(parts[len(parts)-1], ".")
	if len(path) > longestID || len(parts) != 3 || !projectPattern.MatchString(parts[0]) || !namePattern.MatchString(parts[1]) || !namePattern.MatchString(parts[2]) {
		return location{}, "", errors.New("it must be gce://<project>/<zone>/<instance name>, in lower case")
	}
	return location{parts[0], parts[1]}, parts[2], nil
}

// Parse implements infra.Provider.
func (*provider) Parse(providerID string) (infra.ID, error) {
	place, name, err := parseID(providerID)
	if err != nil {
		return infra.ID{}, err
	}
	return infra.ID{Key: place.providerID(name), Scope: place.project, NamesScope: true}, nil
}
