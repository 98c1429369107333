package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// settings are those of cloud.conf and clouds.yaml, under one name each.
type settings map[string]string

func settingName(key string) string {
	name := strings.Replace(connect.FoldKey(key), "tenant", "project", 1)
	switch name {
	case "regionname":
		return "region"
	case "osendpointtype", "endpointtype":
		return "interface"
	case "cacert":
		return "cafile"
	case "tlsinsecure":
		return "insecure"
	default:
		return name
	}
}

func (s settings) get(key string) string { return s[settingName(key)] }
func (s settings) set(key, value string) { s[settingName(key)] = value }

// fill adds what is not set yet.
func (s settings) fill(from connect.Mapping) {
	for _, key := range from.Keys() {
		s.set(key, cmp.Or(s.get(key), from.Text(key)))
	}
}

// readSettings prefers cloud.conf, and fills it up from clouds.yaml where the cloud controller manager would.
func readSettings(secret *connect.Secret, cloud string) (settings, error) {
	conf := secret.Value("cloud.conf", "cloud-config")
	clouds := secret.Value("clouds.yaml", "clouds.yml")
	if conf == "" && clouds == "" {
		return nil, secret.Missing("the key cloud.conf or clouds.yaml")
	}
	s, err := parseCloudConf(conf)
	if err != nil {
		return nil, err
	}
	if !connect.IsTrue(s.get("use-clouds")) {
		if cloud != "" {
			// The policy asks for an entry by name, which must not be mixed with another cloud's credential.
			s = settings{}
		} else if s.get("auth-url") != "" || clouds == "" {
			return s, nil
		}
	}
	if clouds == "" {
		return nil, secret.Missing("the key clouds.yaml, which cloud or use-clouds refers to")
	}
	entryName := cmp.Or(cloud, s.get("cloud"))
	err = s.fillFromClouds(clouds, secret.Value("secure.yaml"), entryName)
	return s, err
}

func (s settings) fillFromClouds(clouds, secure, name string) error {
	public, err := connect.ParseYAML("clouds.yaml", clouds)
	if err != nil {
		return err
	}
	private, err := connect.ParseYAML("secure.yaml", secure)
	if err != nil {
		return err
	}
	names := public.Mapping("clouds").Keys()
	switch {
	case len(names) == 0:
		return errors.New("clouds.yaml has no entry under clouds")
	case len(names) == 1 && name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return fmt.Errorf("set the source's cloud to one of the entries of clouds.yaml: %s", text.List(names, 8))
	}
	for _, file := range []connect.Mapping{private, public} {
		entry := file.Mapping("clouds").Mapping(name)
		s.fill(entry.Mapping("auth"))
		s.fill(entry)
	}
	return nil
}

// httpOptions takes the CA from the Secret. A path in the file only names a key: no file of the pod is read.
func (s settings) httpOptions(secret *connect.Secret) connect.HTTPOptions {
	unverified := slices.Contains([]string{"false", "no", "off"}, strings.ToLower(s.get("verify")))
	return connect.HTTPOptions{
		CA:       secret.CA(s.get("ca-file"), path.Base(s.get("ca-file"))),
		Insecure: unverified || connect.IsTrue(s.get("insecure")),
	}
}

// identityURL returns the address of Keystone's version 3, with a last slash.
func (s settings) identityURL() (string, error) {
	if s.get("auth-url") == "" {
		return "", errors.New("no auth-url under [Global] in cloud.conf, and no auth.auth_url in clouds.yaml")
	}
	base, err := connect.ParseEndpoint(s.get("auth-url"))
	if err != nil {
		return "", fmt.Errorf("auth-url: %w", err)
	}
	base = strings.TrimSuffix(base, "/v3")
	base = strings.TrimSuffix(base, "/v2.0")
	return base + "/v3/", nil
}

// endpointInterface returns which of the catalogue's endpoints to use.
func (s settings) endpointInterface() (string, error) {
	written := cmp.Or(s.get("interface"), "public")
	// Older files write publicURL for public.
	name := strings.TrimSuffix(strings.ToLower(written), "url")
	if !slices.Contains([]string{"public", "internal", "admin"}, name) {
		return "", errors.New("the endpoint type must be public, internal or admin")
	}
	return name, nil
}

// authOptions keeps one of each pair of id and name, as Keystone takes no more.
func (s settings) authOptions() (gophercloud.AuthOptions, error) {
	options := gophercloud.AuthOptions{UserID: cmp.Or(s.get("trustee-id"), s.get("user-id"))}
	if options.UserID == "" {
		options.Username = s.get("username")
		options.DomainID, options.DomainName = s.domain("user-domain", "domain", "project-domain")
	}
	hasUser := options.UserID != "" || options.Username != ""
	password := cmp.Or(s.get("trustee-password"), s.get("password"))
	secret := s.get("application-credential-secret")
	switch {
	case secret != "":
		options.ApplicationCredentialSecret = secret
		options.ApplicationCredentialID = s.get("application-credential-id")
		options.ApplicationCredentialName = s.get("application-credential-name")
		hasNameAndUser := options.ApplicationCredentialName != "" && hasUser
		if options.ApplicationCredentialID == "" && !hasNameAndUser {
			return options, errors.New("an application credential needs its id, or its name and a user")
		}
	case password != "" && hasUser:
		options.Password = password
		options.Scope = s.scope()
	default:
		return options, errors.New("the Secret needs an application credential's id and secret, or a user and a password")
	}
	return options, nil
}

// scope is nil for the user's default project.
func (s settings) scope() *gophercloud.AuthScope {
	switch {
	case s.get("trust-id") != "":
		return &gophercloud.AuthScope{TrustID: s.get("trust-id")}
	case s.get("project-id") != "":
		return &gophercloud.AuthScope{ProjectID: s.get("project-id")}
	case s.get("project-name") != "":
		scope := &gophercloud.AuthScope{ProjectName: s.get("project-name")}
		scope.DomainID, scope.DomainName = s.domain("project-domain", "domain", "user-domain")
		return scope
	}
	return nil
}

// domain returns the id or else the name of the first of those domains that is set.
func (s settings) domain(prefixes ...string) (id, name string) {
	for _, prefix := range prefixes {
		id = s.get(prefix + "-id")
		if id != "" {
			return id, ""
		}
		name = s.get(prefix + "-name")
		if name != "" {
			return "", name
		}
	}
	return cmp.Or(s.get("default-domain"), "default"), ""
}
