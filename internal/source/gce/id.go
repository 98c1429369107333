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

const maxIDLength = 300

var errIDForm = errors.New("it must be gce://<project>/<zone>/<instance name>, in lower case")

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
	if len(path) > maxIDLength || len(parts) != 3 {
		return location{}, "", errIDForm
	}
	place = location{project: parts[0], zone: parts[1]}
	if !projectPattern.MatchString(place.project) || !namePattern.MatchString(place.zone) {
		return location{}, "", errIDForm
	}
	// Google's controller takes a host name too, of which the first label is the instance's.
	name, _, _ = strings.Cut(parts[2], ".")
	if !namePattern.MatchString(name) {
		return location{}, "", errIDForm
	}
	return place, name, nil
}

// Parse implements infra.Provider.
func (*provider) Parse(providerID string) (infra.ID, error) {
	place, name, err := parseID(providerID)
	if err != nil {
		return infra.ID{}, err
	}
	return infra.ID{Key: place.providerID(name), Scope: place.project, NamesScope: true}, nil
}
