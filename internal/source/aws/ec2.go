package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// ec2Client makes our one call with the SDK's credentials and signer. The SDK's own client for EC2 takes minutes to compile.
type ec2Client struct {
	http        *http.Client
	credentials sdk.CredentialsProvider
	// endpoint is empty for each region's usual one, of the FIPS and dual-stack variant that is asked for.
	endpoint string
	variant  sts.EndpointResolverOptions
}

// endpointSource is a source of the SDK's config that can name endpoints: the environment, or a profile. Neither of them fails.
type endpointSource interface {
	GetIgnoreConfiguredEndpoints(context.Context) (value, found bool, err error)
	GetServiceBaseEndpoint(ctx context.Context, service string) (value string, found bool, err error)
}

// configuredEndpoint returns the endpoint that the operator's environment or profile names for EC2, if any.
func configuredEndpoint(cfg sdk.Config) string {
	forEC2 := ""
	for _, candidate := range cfg.ConfigSources {
		source, ok := candidate.(endpointSource)
		if !ok {
			continue
		}
		ignore, _, _ := source.GetIgnoreConfiguredEndpoints(context.Background())
		if ignore {
			return ""
		}
		endpoint, _, _ := source.GetServiceBaseEndpoint(context.Background(), "EC2")
		forEC2 = cmp.Or(forEC2, endpoint)
	}
	return cmp.Or(forEC2, sdk.ToString(cfg.BaseEndpoint))
}

// url takes the partition's domain from the rules for STS, whose hosts follow the same pattern.
func (c *ec2Client) url(ctx context.Context, region string) (string, error) {
	if c.endpoint != "" {
		return strings.TrimSuffix(c.endpoint, "/") + "/", nil
	}
	useFIPS := c.variant.UseFIPSEndpoint == sdk.FIPSEndpointStateEnabled
	useDualStack := c.variant.UseDualStackEndpoint == sdk.DualStackEndpointStateEnabled
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region:       &region,
		UseFIPS:      &useFIPS,
		UseDualStack: &useDualStack,
	})
	if err != nil {
		return "", err
	}
	return "https://ec2" + strings.TrimPrefix(resolved.URI.Host, "sts") + "/", nil
}

// describeInstances fails with the SDK's types of error, as the calls for a credential do.
func (c *ec2Client) describeInstances(ctx context.Context, region string, form url.Values) (instancePage, error) {
	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return instancePage{}, err
	}
	address, err := c.url(ctx, region)
	if err != nil {
		return instancePage{}, err
	}
	form.Set("Action", "DescribeInstances")
	form.Set("Version", "2016-11-15")
	digest := sha256.Sum256([]byte(form.Encode()))
	sign := func(request *http.Request) error {
		return v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), "ec2", region, time.Now())
	}

	call := connect.Call{URL: address, Post: form, Sign: sign}
	reply, err := call.Send(ctx, c.http)
	if err != nil {
		return instancePage{}, &smithyhttp.RequestSendError{Err: err}
	}
	if reply.Status != http.StatusOK {
		return instancePage{}, withStatus(reply.Status, decodeRefusal(reply.Body))
	}
	var page instancePage
	if err := xml.Unmarshal(reply.Body, &page); err != nil {
		return instancePage{}, withStatus(reply.Status, err)
	}
	return page, nil
}

// decodeRefusal returns the error that EC2 sent, or why the body cannot be read.
func decodeRefusal(body []byte) error {
	var refusal struct {
		Code    string `xml:"Errors>Error>Code"`
		Message string `xml:"Errors>Error>Message"`
	}
	if err := xml.Unmarshal(body, &refusal); err != nil {
		return err
	}
	return &smithy.GenericAPIError{Code: refusal.Code, Message: refusal.Message}
}

func withStatus(status int, err error) error {
	return &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status}},
		Err:      err,
	}
}
