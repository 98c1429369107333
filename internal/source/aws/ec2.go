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

// configuredEndpoint returns the one that the operator's environment or profile names for EC2, if any.
func configuredEndpoint(cfg sdk.Config) string {
	type settings interface {
		GetIgnoreConfiguredEndpoints(context.Context) (value, found bool, err error)
		GetServiceBaseEndpoint(ctx context.Context, service string) (value string, found bool, err error)
	}
	own := ""
	for _, source := range cfg.ConfigSources {
		if source, ok := source.(settings); ok {
			if ignore, _, _ := source.GetIgnoreConfiguredEndpoints(context.Background()); ignore {
				return ""
			}
			endpoint, _, _ := source.GetServiceBaseEndpoint(context.Background(), "EC2") // These sources do not fail.
			own = cmp.Or(own, endpoint)
		}
	}
	return cmp.Or(own, sdk.ToString(cfg.BaseEndpoint))
}

// url takes the partition's domain from the rules for STS, whose hosts follow the same pattern.
func (c *ec2Client) url(ctx context.Context, region string) (string, error) {
	if c.endpoint != "" {
		return strings.TrimSuffix(c.endpoint, "/") + "/", nil
	}
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region:  &region,
		UseFIPS: new(c.variant.UseFIPSEndpoint == sdk.FIPSEndpointStateEnabled), UseDualStack: new(c.variant.UseDualStackEndpoint == sdk.DualStackEndpointStateEnabled),
	})
	return "https://ec2" + strings.TrimPrefix(resolved.URI.Host, "sts") + "/", err
}

// describeInstances fails with the SDK's types of error, as the calls for a credential do.
func (c *ec2Client) describeInstances(ctx context.Context, region string, form url.Values) (page instancePage, _ error) {
	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return page, err
	}
	address, err := c.url(ctx, region)
	if err != nil {
		return page, err
	}
	form.Set("Action", "DescribeInstances")
	form.Set("Version", "2016-11-15")
	digest := sha256.Sum256([]byte(form.Encode()))
	reply, err := connect.Call{URL: address, Post: form, Sign: func(request *http.Request) error {
		return v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), "ec2", region, time.Now())
	}}.Send(ctx, c.http)
	if err != nil {
		return page, &smithyhttp.RequestSendError{Err: err}
	}
	if reply.Status == http.StatusOK {
		err = xml.Unmarshal(reply.Body, &page)
	} else {
		var refusal struct {
			Code    string `xml:"Errors>Error>Code"`
			Message string `xml:"Errors>Error>Message"`
		}
		if err = xml.Unmarshal(reply.Body, &refusal); err == nil {
			err = &smithy.GenericAPIError{Code: refusal.Code, Message: refusal.Message}
		}
	}
	if err != nil {
		return page, &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{StatusCode: reply.Status}}, Err: err}
	}
	return page, nil
}
