package oci

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// principal is who the calls are made as.
type principal int

const (
	userPrincipal principal = iota
	instancePrincipal
	workloadPrincipal
)

// config is what the Secret and the pod's environment say.
type config struct {
	principal                                   principal
	tenancy, user, fingerprint, key, passphrase string
	region, compartment                         string
	// endpoint is empty for the region's usual one.
	endpoint, ca string
}

// settings are a Secret's own keys, and behind them those of its config file.
type settings struct{ secret, file *connect.Secret }

func (s settings) get(keys ...string) string {
	return cmp.Or(s.secret.Value(keys...), s.file.Value(keys...))
}

func (s settings) isTrue(keys ...string) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s.get(keys...)))
}

// privateKey reads no file of the pod: the last part of key_file only names one of the Secret's keys.
func (s settings) privateKey() string {
	if key := s.get("key", "privateKey"); key != "" {
		return key
	}
	path := s.get("key_file")
	lastSeparator := strings.LastIndexAny(path, `/\`)
	return s.secret.Value(path[lastSeparator+1:])
}

func readConfig(secret *connect.Secret, regions []string, getenv func(string) string) (config, error) {
	file, err := fileIn(secret)
	if err != nil {
		return config{}, err
	}
	from := settings{secret: secret, file: file}
	c := config{
		principal:   choosePrincipal(from, getenv),
		tenancy:     from.get("tenancy"),
		user:        from.get("user"),
		fingerprint: from.get("fingerprint"),
		key:         from.privateKey(),
		passphrase:  from.get("passphrase", "key_passphrase"),
		region:      from.get("region"),
		compartment: from.get("compartment", "compartment-id"),
		ca:          secret.Value("ca.crt"),
	}

	switch c.principal {
	case workloadPrincipal:
		c.region = cmp.Or(getenv("OCI_RESOURCE_PRINCIPAL_REGION"), c.region)
		if c.region == "" {
			return config{}, errors.New("workload identity needs OCI_RESOURCE_PRINCIPAL_REGION in the operator's environment")
		}
	case userPrincipal:
		if c.region == "" && len(regions) > 0 {
			// Oracle's controller asks the metadata service for the region, so its file may have none.
			c.region = regions[0]
		}
		if missing := c.missingUserKeys(); len(missing) > 0 {
			return config{}, secret.Missing(strings.Join(missing, ", ") + ", as keys or in cloud-provider.yaml or config")
		}
	}

	c.endpoint, err = chooseEndpoint(c.principal, secret, getenv)
	if err != nil {
		return config{}, err
	}
	return c, nil
}

func choosePrincipal(from settings, getenv func(string) string) principal {
	if from.secret == nil {
		if getenv("OCI_RESOURCE_PRINCIPAL_VERSION") != "" {
			return workloadPrincipal
		}
		return instancePrincipal
	}
	if from.isTrue("useWorkloadIdentity") {
		return workloadPrincipal
	}
	if from.isTrue("useInstancePrincipals", "useInstancePrincipal") {
		return instancePrincipal
	}
	return userPrincipal
}

// chooseEndpoint returns "" for the region's usual one. A Secret may send its own credential anywhere, but not the pod's.
func chooseEndpoint(caller principal, secret *connect.Secret, getenv func(string) string) (string, error) {
	endpoint := secret.Value("endpoint")
	if caller != userPrincipal {
		if endpoint != "" {
			return "", errors.New("a Secret's endpoint cannot be used with the pod's own identity; remove it")
		}
		endpoint = getenv("OCI_COMPUTE_ENDPOINT")
	}
	if endpoint == "" {
		return "", nil
	}
	return connect.ParseEndpoint(endpoint)
}

// missingUserKeys names the settings that a user's API key needs, and that are empty.
func (c config) missingUserKeys() []string {
	required := map[string]string{
		"tenancy":     c.tenancy,
		"user":        c.user,
		"fingerprint": c.fingerprint,
		"key":         c.key,
		"region":      c.region,
	}
	var missing []string
	for key, value := range required {
		if value == "" {
			missing = append(missing, key)
		}
	}
	slices.Sort(missing)
	return missing
}
