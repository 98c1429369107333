package aws

import (
	"errors"
	"regexp"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const scheme = "aws://"

var (
	instancePattern = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)
	// A region becomes part of a host name, so it must not pass for another service, as s3-us-west-2 would.
	// After it comes a zone's letter, or the rest of a Local or Wavelength Zone's name.
	zonePattern = regexp.MustCompile(`^([a-z]{2,4}(?:-[a-z]+){1,2}-[0-9]{1,2})(?:[a-z]|(?:-[a-z0-9]+)+)?$`)
	// partitionPattern matches the start of a region outside the commercial partition.
	partitionPattern = regexp.MustCompile(`^(cn|eusc|us-gov|[a-z]+-iso[a-z]*)-`)
)

// regionOf returns a zone's region, or "" if it is no zone.
func regionOf(zone string) string {
	if match := zonePattern.FindStringSubmatch(zone); match != nil {
		return match[1]
	}
	return ""
}

func isRegion(name string) bool { return name != "" && regionOf(name) == name }

// instanceRef is what a providerID says. The zone may be empty.
type instanceRef struct{ zone, id string }

func (r instanceRef) providerID() string { return scheme + "/" + r.zone + "/" + r.id }

func parseRef(providerID string) (instanceRef, error) {
	path, native := strings.CutPrefix(providerID, scheme)
	if !native && (!strings.HasPrefix(path, "i-") || strings.Contains(path, "/")) {
		return instanceRef{}, infra.ErrNotMine
	}
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(segments) == 0 {
		return instanceRef{}, errors.New("it names no instance")
	}
	ref := instanceRef{id: segments[len(segments)-1]}
	// A HyperPod id ends in an instance id, but of an account that is not the customer's.
	if strings.HasPrefix(ref.id, "fargate-") || strings.HasPrefix(ref.id, "mi-") || strings.Contains(path, "/sagemaker/cluster/") {
		return instanceRef{}, infra.ErrNotMine
	}
	if !instancePattern.MatchString(ref.id) {
		return instanceRef{}, errors.New("it must end in an instance id: i- and 8 or 17 hex digits")
	}
	for _, segment := range segments[:len(segments)-1] {
		switch region := regionOf(segment); {
		case region == "":
		case ref.zone != "" && region != regionOf(ref.zone):
			return instanceRef{}, errors.New("it names two regions")
		default:
			ref.zone = segment
		}
	}
	if ref.zone == "" && len(segments) > 1 {
		return instanceRef{}, errors.New("its zone is not a name such as eu-west-1a")
	}
	return ref, nil
}

// Parse implements infra.Provider.
func (p *provider) Parse(providerID string) (infra.ID, error) {
	ref, err := parseRef(providerID)
	if err != nil {
		return infra.ID{}, err
	}
	regions := p.regionsOf(ref)
	if len(regions) == 0 {
		return infra.ID{}, errNoRegion
	}
	// A credential is good in one partition, and the others' hosts must not see it.
	if partitionOf(regions) != partitionOf(p.regions) {
		return infra.ID{}, infra.ErrNotMine
	}
	return infra.ID{Key: ref.providerID(), Scope: strings.Join(regions, ",")}, nil
}

// regionsOf returns where the instance can be.
func (p *provider) regionsOf(ref instanceRef) []string {
	if ref.zone == "" {
		return p.regions
	}
	return []string{regionOf(ref.zone)}
}

// partitionOf is empty for the commercial partition, which is also the default.
func partitionOf(regions []string) string {
	if len(regions) == 0 {
		return ""
	}
	return partitionPattern.FindString(regions[0])
}
