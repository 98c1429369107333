package aws

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// fallbackRegion is where STS is asked if no region is known. Its sessions are good in every commercial region.
const fallbackRegion = "us-east-1"

// newClient returns the EC2 client, and the regions to search: those given, else the credential's own, if it has one.
func newClient(env *connect.Env, regions []string) (*ec2.Client, []string, error) {
	s, err := readSettings(env)
	if err != nil {
		return nil, nil, err
	}
	home := s.region
	if home == "" && len(regions) > 0 {
		home = regions[0]
	}
	cfg, err := baseConfig(env, s, home)
	if err != nil {
		return nil, nil, err
	}

	home = cmp.Or(home, cfg.Region)
	if home != "" && !isRegion(home) {
		return nil, nil, errors.New("the region in the Secret or AWS_REGION must be a name such as eu-west-1")
	}
	if len(regions) == 0 && home != "" {
		regions = []string{home}
	}
	credentialRegion := cmp.Or(cfg.Region, home)
	if err := checkSamePartition(regions, credentialRegion); err != nil {
		return nil, nil, err
	}

	cfg.Region = cmp.Or(credentialRegion, fallbackRegion)
	cfg.Retryer = retryOnlyForClock
	cfg.Logger = logging.Nop{}
	cfg.Credentials = labelled(assumeRoles(cfg, s), env)
	client := ec2.NewFromConfig(cfg, func(o *ec2.Options) {
		if s.endpoint != "" {
			o.BaseEndpoint = &s.endpoint
		}
		if o.BaseEndpoint != nil {
			// The SDK refuses to combine an endpoint with FIPS or dual-stack, and the endpoint says more exactly what is wanted.
			o.EndpointOptions = ec2.EndpointResolverOptions{}
		}
	})
	return client, regions, nil
}

// readSettings reads the Secret. Without one, the operator's own identity is used.
func readSettings(env *connect.Env) (settings, error) {
	if env.Secret == nil {
		return settings{ownIdentity: true}, nil
	}
	s, err := readSecret(env.Secret)
	if err != nil {
		return settings{}, err
	}
	env.Conceal(s.keyID, s.secretKey, s.sessionToken)
	return s, nil
}

func checkSamePartition(regions []string, credentialRegion string) error {
	for _, region := range regions {
		if partitionOf(region) != partitionOf(credentialRegion) {
			return fmt.Errorf("%s and %s are in different AWS partitions, which cannot share a credential", region, credentialRegion)
		}
	}
	return nil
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

func noRetries() sdk.Retryer { return sdk.NopRetryer{} }

// retryOnlyForClock repeats a call, once and at once, if AWS refused it for a wrong clock. The SDK then signs with the time of AWS's reply.
func retryOnlyForClock() sdk.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 2
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		// The SDK's error for a wrong clock is the only one that declares itself retryable.
		o.Retryables = []retry.IsErrorRetryable{retry.RetryableError{}}
	})
}
