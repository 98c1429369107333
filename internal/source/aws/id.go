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
	// After the region comes a zone's letter, or the rest of a Local or Wavelength Zone's name.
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
	path, hasScheme := strings.CutPrefix(providerID, scheme)
	isBareID := strings.HasPrefix(path, "i-") && !strings.Contains(path, "/")
	if !hasScheme && !isBareID {
		return instanceRef{}, infra.ErrNotMine
	}
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(segments) == 0 {
		return instanceRef{}, errors.New("it names no instance")
	}
	last := len(segments) - 1
	id := segments[last]
	// Fargate pods and the managed instances of Systems Manager are not in EC2.
	if strings.HasPrefix(id, "fargate-") || strings.HasPrefix(id, "mi-") {
		return instanceRef{}, infra.ErrNotMine
	}
	// A HyperPod id ends in an instance id, but of an account that is not the customer's.
	if strings.Contains(path, "/sagemaker/cluster/") {
		return instanceRef{}, infra.ErrNotMine
	}
	if !instancePattern.MatchString(id) {
		return instanceRef{}, errors.New("it must end in an instance id: i- and 8 or 17 hex digits")
	}
	zone, err := zoneIn(segments[:last])
	if err != nil {
		return instanceRef{}, err
	}
	return instanceRef{zone: zone, id: id}, nil
}

// zoneIn returns the last zone or region among the segments before the instance id, or "" if there are no segments.
func zoneIn(segments []string) (string, error) {
	zone := ""
	for _, segment := range segments {
		region := regionOf(segment)
		if region == "" {
			continue
		}
		if zone != "" && region != regionOf(zone) {
			return "", errors.New("it names two regions")
		}
		zone = segment
	}
	if zone == "" && len(segments) > 0 {
		return "", errors.New("its zone is not a name such as eu-west-1a")
	}
	return zone, nil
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
	if partitionOf(regions[0]) != p.partition() {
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

// partition is the one that the credential is good in. With no region known, that is the commercial one.
func (p *provider) partition() string {
	if len(p.regions) == 0 {
		return ""
	}
	return partitionOf(p.regions[0])
}

// partitionOf is empty for the commercial partition.
func partitionOf(region string) string {
	return partitionPattern.FindString(region)
}
