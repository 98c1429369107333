package aws

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// throttlePause lets the account's token bucket refill. AWS names no time.
const throttlePause = time.Minute

// throttled recognises EC2's 503 and STS's 400.
func throttled(_ *http.Response, body []byte, now time.Time) time.Time {
	if bytes.Contains(body, []byte("<Code>RequestLimitExceeded</Code>")) || bytes.Contains(body, []byte("<Code>Throttling</Code>")) {
		return now.Add(throttlePause)
	}
	return time.Time{}
}

// callError words an SDK error without the request ids and reply text, which vary and can echo a credential.
type callError struct {
	message string
	cause   error
	// outage is true if a call that names other instances may yet succeed.
	outage bool
}

func (e *callError) Error() string { return e.message }
func (e *callError) Unwrap() error { return e.cause }

type statusError interface {
	error
	HTTPStatusCode() int
}

func mayBeOutage(err error) bool {
	call, ok := errors.AsType[*callError](err)
	return ok && call.outage
}

func explain(region string, err error) error {
	// The innermost operation is the one that failed, as one credential may need another.
	who, cause, isEC2 := "EC2 in "+region, err, true
	for {
		operation, ok := errors.AsType[*smithy.OperationError](cause)
		if !ok {
			break
		}
		cause = operation.Err
		switch operation.ServiceID {
		case "ec2imds":
			return &callError{cause: err, message: "found no AWS credentials; set secretRef, or give the operator a role by IRSA or Pod Identity. The instance's role needs a metadata hop limit of 2, or hostNetwork"}
		default:
			who, isEC2 = operation.ServiceID+" "+operation.OperationName, false
		}
	}

	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](cause); ok {
		return &callError{cause: err, message: fmt.Sprintf("%s: %v", who, connect.WithoutURL(unsent.Err)), outage: isEC2 && !errors.Is(err, connect.ErrThrottled)}
	}
	status := 0
	if reply, ok := errors.AsType[statusError](cause); ok {
		status = reply.HTTPStatusCode()
	}
	refusal, refused := errors.AsType[smithy.APIError](cause)
	message := fmt.Sprintf("%s: %v", who, cause)
	switch {
	case refused:
		message = strings.TrimSpace(fmt.Sprintf("%s answered %d %s%s", who, status, refusal.ErrorCode(), fixFor(refusal.ErrorCode())))
	case status != 0:
		message = fmt.Sprintf("%s answered %d with a reply that cannot be read", who, status)
	}
	return &callError{cause: err, message: message, outage: isEC2 && status >= http.StatusInternalServerError}
}

func fixFor(code string) string {
	switch code {
	case "UnauthorizedOperation":
		return "; allow ec2:DescribeInstances on *"
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch":
		return "; check the access key, and that the region is enabled for the account"
	case "RequestExpired", "ExpiredToken":
		return "; renew the session token, or check the clock"
	case "AccessDenied", "InvalidIdentityToken":
		return "; check the role's trust policy"
	case "InvalidInstanceID.Malformed":
		return "; check the Node's providerID"
	}
	return ""
}
