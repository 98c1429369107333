package aws

import (
	"cmp"
	"context"
	"errors"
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

// fallbackRegion is where STS is asked if no region is known. Its sessions are good in every commercial region.
const fallbackRegion = "us-east-1"

// newClient returns the EC2 client, and the regions to search: those given, else the credential's own, if it has one.
func newClient(env *connect.Env, regions []string) (*ec2Client, []string, error) {
	s := settings{ownIdentity: true}
	var err error
	if env.Secret != nil {
		if s, err = readSecret(env.Secret); err != nil {
			return nil, nil, err
		}
		env.Conceal(s.keyID, s.secretKey, s.sessionToken)
	}
	home := s.region
	if len(regions) > 0 {
		home = cmp.Or(home, regions[0])
	}

	cfg := sdk.Config{Region: home, Credentials: credentials.NewStaticCredentialsProvider(s.keyID, s.secretKey, s.sessionToken)}
	if s.ownIdentity {
		cfg, err = ownConfig(env, home)
	} else {
		cfg.HTTPClient, err = httpClient(env, os.Getenv("AWS_CA_BUNDLE"))
	}
	if err != nil {
		return nil, nil, err
	}
	if home = cmp.Or(home, cfg.Region); home != "" && !isRegion(home) {
		return nil, nil, errors.New("the region in the Secret or AWS_REGION must be a name such as eu-west-1")
	}
	if len(regions) == 0 && home != "" {
		regions = []string{home}
	}
	for i := range regions {
		if partitionOf(regions[i:]) != partitionOf([]string{cmp.Or(cfg.Region, home)}) {
			return nil, nil, fmt.Errorf("%s and %s are in different AWS partitions, which cannot share a credential", regions[i], cmp.Or(cfg.Region, home))
		}
	}

	cfg.Region, cfg.Retryer, cfg.Logger = cmp.Or(cfg.Region, home, fallbackRegion), noRetries, logging.Nop{}
	for i, role := range s.roles {
		tokenFile := ""
		if i == 0 {
			tokenFile = s.tokenFile
		}
		client := sts.NewFromConfig(cfg, func(o *sts.Options) { o.BaseEndpoint = endpointOr(s.stsEndpoint, o.BaseEndpoint) })
		cfg.Credentials = sdk.NewCredentialsCache(role.assume(client, tokenFile), renewEarly)
	}
	return &ec2Client{
		http: cfg.HTTPClient.(*http.Client), credentials: labelled(cfg.Credentials, env),
		endpoint: cmp.Or(s.endpoint, configuredEndpoint(cfg)), variant: sts.NewFromConfig(cfg).Options().EndpointOptions,
	}, regions, nil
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

func (r role) assume(client *sts.Client, tokenFile string) sdk.CredentialsProvider {
	if tokenFile != "" {
		return stscreds.NewWebIdentityRoleProvider(client, r.arn, stscreds.IdentityTokenFile(tokenFile), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = r.sessionName
		})
	}
	return stscreds.NewAssumeRoleProvider(client, r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = r.sessionName
		if r.externalID != "" {
			o.ExternalID = &r.externalID
		}
	})
}

// ownConfig loads the SDK's usual chain: the environment, IRSA, Pod Identity, the instance's role.
// Its Region is empty unless the environment names one.
func ownConfig(env *connect.Env, home string) (sdk.Config, error) {
	var client *http.Client
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion(cmp.Or(home, fallbackRegion)),
		config.WithRetryer(noRetries),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
		// The mode "auto" would call the metadata service now.
		config.WithDefaultsMode(sdk.DefaultsModeLegacy),
		config.WithAPIOptions([]func(*middleware.Stack) error{sendWith(func(r *http.Request) (*http.Response, error) {
			return client.Do(r)
		})}),
	)
	if err != nil {
		return sdk.Config{}, fmt.Errorf("reading the operator's AWS settings: %w", err)
	}
	region, bundle := "", ""
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			region, bundle = cmp.Or(region, source.Region), cmp.Or(bundle, source.CustomCABundle)
		case config.SharedConfig:
			region, bundle = cmp.Or(region, source.Region), cmp.Or(bundle, source.CustomCABundle)
		}
	}
	client, err = httpClient(env, bundle)
	cfg.Region, cfg.HTTPClient, cfg.APIOptions = region, client, nil
	return cfg, err
}

// httpClient trusts the Secret's CA, and those in the operator's bundle file if it has one.
func httpClient(env *connect.Env, bundle string) (*http.Client, error) {
	ca := env.Secret.CA()
	if bundle != "" {
		more, err := os.ReadFile(bundle)
		if err != nil {
			return nil, fmt.Errorf("reading AWS_CA_BUNDLE: %w", err)
		}
		ca += "\n" + string(more)
	}
	return env.HTTPClient(connect.HTTPOptions{CA: ca, Throttled: throttled, EntryTag: "<item"})
}

// sendWith makes the credential chain's calls go through our client. config.WithHTTPClient
// will not do: Pod Identity ignores it, and with AWS_CA_BUNDLE it is an error.
func sendWith(do smithyhttp.ClientDoFunc) func(*middleware.Stack) error {
	send := middleware.DeserializeMiddlewareFunc("SendWithBoundedClient",
		func(ctx context.Context, in middleware.DeserializeInput, _ middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			reply, metadata, err := smithyhttp.NewClientHandlerWithOptions(do).Handle(ctx, in.Request)
			return middleware.DeserializeOutput{RawResponse: reply}, metadata, err
		})
	return func(stack *middleware.Stack) error { return stack.Deserialize.Add(send, middleware.After) }
}

func noRetries() sdk.Retryer { return sdk.NopRetryer{} }

// renewEarly keeps a session from ending in the middle of a round, which would reset the count.
func renewEarly(options *sdk.CredentialsCacheOptions) { options.ExpiryWindow = 5 * time.Minute }

func endpointOr(endpoint string, fallback *string) *string {
	if endpoint == "" {
		return fallback
	}
	return &endpoint
}
