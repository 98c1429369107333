package aws

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"gopkg.in/ini.v1"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const expectedKeys = "the keys aws_access_key_id and aws_secret_access_key, or role_arn and credential_source," +
	" or an AWS credentials file under the key credentials"

// settings is what a Secret says.
type settings struct {
	keyID, secretKey, sessionToken string
	// ownIdentity starts from the operator's identity instead of a key.
	ownIdentity bool
	// tokenFile holds a web identity token for the first role.
	tokenFile string
	// roles are assumed in order.
	roles                         []role
	region, endpoint, stsEndpoint string
	variant                       endpointVariant
}

// endpointVariant picks among a region's usual endpoints. The zero value leaves that to the operator's environment.
type endpointVariant struct {
	fips      sdk.FIPSEndpointState
	dualStack sdk.DualStackEndpointState
}

func readVariant(value func(...string) string) endpointVariant {
	var variant endpointVariant
	if fips := value("use_fips_endpoint", "aws_use_fips_endpoint"); fips != "" {
		variant.fips = sdk.FIPSEndpointStateDisabled
		if connect.IsTrue(fips) {
			variant.fips = sdk.FIPSEndpointStateEnabled
		}
	}
	if dualStack := value("use_dualstack_endpoint", "aws_use_dualstack_endpoint"); dualStack != "" {
		variant.dualStack = sdk.DualStackEndpointStateDisabled
		if connect.IsTrue(dualStack) {
			variant.dualStack = sdk.DualStackEndpointStateEnabled
		}
	}
	return variant
}

type role struct{ arn, externalID, sessionName string }

// readSecret takes the names of an AWS profile, either as the Secret's keys or in its credentials file.
// The SDK's own reader is no use here: it wants a path, and runs the programs that a profile names.
func readSecret(secret *connect.Secret) (settings, error) {
	profiles, err := parseProfiles(secret.Value("credentials"))
	if err != nil {
		return settings{}, err
	}
	name, err := chooseProfile(secret.Value("profile", "aws_profile"), profiles)
	if err != nil {
		return settings{}, err
	}
	value := func(keys ...string) string {
		return cmp.Or(secret.Value(keys...), profiles[name].Value(keys...))
	}

	s := settings{region: value("region", "aws_region", "aws_default_region"), variant: readVariant(value)}
	s.endpoint, err = optionalEndpoint(value("endpoint", "endpoint_url", "aws_endpoint_url"))
	if err != nil {
		return settings{}, err
	}
	s.stsEndpoint, err = optionalEndpoint(value("sts_endpoint", "aws_endpoint_url_sts", "endpoint_url", "aws_endpoint_url"))
	if err != nil {
		return settings{}, err
	}
	if err := s.readIdentity(value, name, profiles); err != nil {
		return settings{}, err
	}

	if s.keyID != "" && s.secretKey != "" {
		// A key wins over the operator's own identity.
		s.ownIdentity = false
		s.tokenFile = ""
		return s, nil
	}
	if err := s.checkOwnIdentity(secret); err != nil {
		return settings{}, err
	}
	return s, nil
}

// chooseProfile returns the profile that the Secret names, else the file's only one, else "default".
func chooseProfile(named string, profiles map[string]*connect.Secret) (string, error) {
	name := named
	if name == "" && len(profiles) == 1 {
		name = slices.Collect(maps.Keys(profiles))[0]
	}
	name = strings.ToLower(cmp.Or(name, "default"))
	if len(profiles) > 0 && profiles[name] == nil {
		return "", fmt.Errorf("the credentials file has no profile %q; name one under the key profile", name)
	}
	return name, nil
}

// checkOwnIdentity holds a Secret with no whole key to the one other choice: a role that is assumed with the operator's identity.
func (s *settings) checkOwnIdentity(secret *connect.Secret) error {
	hasHalfAKey := s.keyID != "" || s.secretKey != ""
	assumesRole := s.ownIdentity && len(s.roles) > 0
	if hasHalfAKey || !assumesRole {
		return secret.Missing(expectedKeys)
	}
	// Whoever can write the Secret could otherwise have the operator's token sent to a host of their own.
	if s.endpoint != "" || s.stsEndpoint != "" {
		return errors.New("a Secret that uses the operator's own identity cannot name an endpoint;" +
			" set AWS_ENDPOINT_URL_EC2 and AWS_ENDPOINT_URL_STS on the operator")
	}
	return nil
}

// readIdentity follows source_profile back to the credential that the roles start from.
func (s *settings) readIdentity(value func(...string) string, name string, profiles map[string]*connect.Secret) error {
	for range len(profiles) + 1 {
		arn := value("role_arn", "aws_role_arn")
		if arn == "" {
			return s.readCredential(value)
		}
		s.roles = slices.Insert(s.roles, 0, role{
			arn:         arn,
			externalID:  value("external_id"),
			sessionName: cmp.Or(value("role_session_name"), "node-cleanup"),
		})

		source := strings.ToLower(value("source_profile"))
		if source == "" || source == name {
			return s.readCredential(value)
		}
		if profiles[source] == nil {
			return fmt.Errorf("the credentials file lacks the source_profile %q", source)
		}
		name = source
		value = profiles[source].Value
	}
	return errors.New("the credentials file's source_profile settings form a loop")
}

// readCredential reads the profile at the start of the chain of roles.
func (s *settings) readCredential(value func(...string) string) error {
	s.keyID = value("aws_access_key_id", "access_key_id")
	s.secretKey = value("aws_secret_access_key", "secret_access_key")
	s.sessionToken = value("aws_session_token", "session_token")
	s.tokenFile = value("web_identity_token_file")
	s.ownIdentity = s.tokenFile != "" || value("credential_source") != ""
	if s.keyID == "" && value("credential_process", "sso_session", "sso_start_url") != "" {
		return errors.New("credential_process and SSO are not supported in a Secret; use an access key or a role")
	}
	return nil
}

func optionalEndpoint(endpoint string) (string, error) {
	if endpoint == "" {
		return "", nil
	}
	return connect.ParseEndpoint(endpoint)
}

// parseProfiles returns the profiles by lower-case name. Keys before any section are the default one's.
func parseProfiles(file string) (map[string]*connect.Secret, error) {
	options := ini.LoadOptions{Insensitive: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true}
	parsed, err := ini.LoadSources(options, []byte(file))
	if err != nil {
		// The parser's error quotes the line.
		return nil, errors.New("the key credentials is not an AWS credentials file: each line must be a [profile], a key = value or a comment")
	}
	profiles := map[string]*connect.Secret{}
	for _, section := range parsed.Sections() {
		// The file ~/.aws/config writes [profile name] where ~/.aws/credentials writes [name].
		name := strings.TrimPrefix(strings.ToLower(section.Name()), "profile ")
		name = strings.TrimSpace(name)
		for _, key := range section.Keys() {
			if profiles[name] == nil {
				profiles[name] = &connect.Secret{Data: map[string][]byte{}}
			}
			profiles[name].Data[key.Name()] = []byte(key.Value())
		}
	}
	return profiles, nil
}
