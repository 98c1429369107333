package aws

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// baseConfig holds the credential that any roles start from: the operator's own identity, or the Secret's key.
func baseConfig(env *connect.Env, s settings, home string) (sdk.Config, error) {
	if s.ownIdentity {
		return ownConfig(env, s.variant, home)
	}
	client, err := httpClient(env, os.Getenv("AWS_CA_BUNDLE"))
	if err != nil {
		return sdk.Config{}, err
	}
	// Of the environment, only the variant applies. An endpoint from there must not be sent the Secret's key.
	environment, err := config.NewEnvConfig()
	if err != nil {
		return sdk.Config{}, fmt.Errorf("reading the operator's AWS settings: %w", err)
	}
	variant := config.EnvConfig{
		UseFIPSEndpoint:      cmp.Or(s.variant.fips, environment.UseFIPSEndpoint),
		UseDualStackEndpoint: cmp.Or(s.variant.dualStack, environment.UseDualStackEndpoint),
	}
	return sdk.Config{
		Region:        home,
		ConfigSources: []any{variant},
		Credentials:   credentials.NewStaticCredentialsProvider(s.keyID, s.secretKey, s.sessionToken),
		HTTPClient:    client,
	}, nil
}

// ownConfig loads the SDK's usual chain: the environment, IRSA, Pod Identity, the instance's role.
// The config's Region is empty unless the environment names one.
func ownConfig(env *connect.Env, variant endpointVariant, home string) (sdk.Config, error) {
	// The client is built last, as the config names its CA bundle. The chain makes no call before then.
	var client *http.Client
	send := sendWith(func(request *http.Request) (*http.Response, error) {
		return client.Do(request)
	})
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion(cmp.Or(home, fallbackRegion)),
		config.WithUseFIPSEndpoint(variant.fips),
		config.WithUseDualStackEndpoint(variant.dualStack),
		config.WithRetryer(noRetries),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
		// The mode "auto" would call the metadata service now.
		config.WithDefaultsMode(sdk.DefaultsModeLegacy),
		config.WithAPIOptions([]func(*middleware.Stack) error{send}),
	)
	if err != nil {
		return sdk.Config{}, fmt.Errorf("reading the operator's AWS settings: %w", err)
	}
	region, bundle := configuredRegionAndBundle(cfg)
	client, err = httpClient(env, bundle)
	if err != nil {
		return sdk.Config{}, err
	}
	cfg.Region = region
	cfg.HTTPClient = client
	cfg.APIOptions = nil
	return cfg, nil
}

// configuredRegionAndBundle returns the region and the CA bundle that the operator's environment or profile names, if any.
func configuredRegionAndBundle(cfg sdk.Config) (region, bundle string) {
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			region = cmp.Or(region, source.Region)
			bundle = cmp.Or(bundle, source.CustomCABundle)
		case config.SharedConfig:
			region = cmp.Or(region, source.Region)
			bundle = cmp.Or(bundle, source.CustomCABundle)
		}
	}
	return region, bundle
}

// sendWith makes the credential chain's calls go through our client. config.WithHTTPClient
// will not do: Pod Identity ignores it, and with AWS_CA_BUNDLE it is an error.
func sendWith(do smithyhttp.ClientDoFunc) func(*middleware.Stack) error {
	send := func(
		ctx context.Context, in middleware.DeserializeInput, _ middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		reply, metadata, err := smithyhttp.NewClientHandlerWithOptions(do).Handle(ctx, in.Request)
		return middleware.DeserializeOutput{RawResponse: reply}, metadata, err
	}
	step := middleware.DeserializeMiddlewareFunc("SendWithBoundedClient", send)
	return func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(step, middleware.After)
	}
}

// assumeRoles returns the credential of the last role, each role being assumed with the credential before it.
func assumeRoles(cfg sdk.Config, s settings) sdk.CredentialsProvider {
	for i, role := range s.roles {
		client := sts.NewFromConfig(cfg, func(o *sts.Options) {
			if s.stsEndpoint != "" {
				o.BaseEndpoint = &s.stsEndpoint
			}
			if o.BaseEndpoint != nil {
				o.EndpointOptions = sts.EndpointResolverOptions{}
			}
		})
		var assumed sdk.CredentialsProvider
		if i == 0 && s.tokenFile != "" {
			assumed = role.assumeWithWebIdentity(client, s.tokenFile)
		} else {
			assumed = role.assume(client)
		}
		cfg.Credentials = sdk.NewCredentialsCache(assumed, renewEarly)
	}
	return cfg.Credentials
}

func (r role) assume(client *sts.Client) sdk.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = r.sessionName
		if r.externalID != "" {
			o.ExternalID = &r.externalID
		}
	})
}

func (r role) assumeWithWebIdentity(client *sts.Client, tokenFile string) sdk.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(client, r.arn, stscreds.IdentityTokenFile(tokenFile), func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = r.sessionName
	})
}

// labelled keeps a failure to get credentials from passing for one of EC2's: not every provider names itself in its errors.
func labelled(provider sdk.CredentialsProvider, env *connect.Env) sdk.CredentialsProviderFunc {
	return func(ctx context.Context) (sdk.Credentials, error) {
		got, err := provider.Retrieve(ctx)
		if err != nil {
			return got, &smithy.OperationError{ServiceID: "the AWS", OperationName: "credential source", Err: err}
		}
		env.Conceal(got.SecretAccessKey)
		return got, nil
	}
}

// renewEarly keeps a session from ending in the middle of a round, which would reset the count.
func renewEarly(options *sdk.CredentialsCacheOptions) {
	options.ExpiryWindow = 5 * time.Minute
}
