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
	byEC2 := bytes.Contains(body, []byte("<Code>RequestLimitExceeded</Code>"))
	bySTS := bytes.Contains(body, []byte("<Code>Throttling</Code>"))
	if byEC2 || bySTS {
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

const noCredentialsMessage = "found no AWS credentials; set secretRef, or give the operator a role by IRSA or Pod Identity." +
	" The instance's role needs a metadata hop limit of 2, or hostNetwork"

// explain words the failure of a call to EC2, or of a call for its credential.
func explain(region string, err error) error {
	if call, ok := errors.AsType[*smithy.OperationError](err); ok {
		// This is the call to EC2 itself. Any operation within it was for the credential.
		err = call.Err
	}
	operations := operationsIn(err)
	if len(operations) == 0 {
		return &callError{message: describeFailure("EC2 in "+region, err), cause: err, outage: looksLikeOutage(err)}
	}
	for _, operation := range operations {
		// The metadata service is the last link of the SDK's chain, so every other source had no credential.
		if operation.ServiceID == "ec2imds" {
			return &callError{message: noCredentialsMessage, cause: err}
		}
	}
	// The innermost operation is the one that failed, as one credential may need another.
	failed := operations[len(operations)-1]
	return &callError{message: describeFailure(failed.ServiceID+" "+failed.OperationName, failed.Err), cause: err}
}

// operationsIn returns the SDK's operations that an error passed through, the outermost first.
func operationsIn(err error) []*smithy.OperationError {
	var operations []*smithy.OperationError
	for {
		operation, ok := errors.AsType[*smithy.OperationError](err)
		if !ok {
			return operations
		}
		operations = append(operations, operation)
		err = operation.Err
	}
}

func describeFailure(service string, err error) string {
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return fmt.Sprintf("%s: %v", service, connect.WithoutURL(unsent.Err))
	}
	if canceled, ok := errors.AsType[*smithy.CanceledError](err); ok {
		return fmt.Sprintf("%s: %v", service, canceled.Err)
	}
	status := statusOf(err)
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code := refusal.ErrorCode()
		return strings.TrimSpace(fmt.Sprintf("%s answered %d %s%s", service, status, code, fixFor(code)))
	}
	if status != 0 {
		return fmt.Sprintf("%s answered %d with a reply that cannot be read", service, status)
	}
	return fmt.Sprintf("%s: %v", service, err)
}

// looksLikeOutage says whether EC2 gave no reply or a server error, as it does while one zone is down.
func looksLikeOutage(err error) bool {
	if _, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return !errors.Is(err, connect.ErrThrottled)
	}
	return statusOf(err) >= http.StatusInternalServerError
}

// statusOf returns the HTTP status behind an error, or 0 if there was no reply.
func statusOf(err error) int {
	if reply, ok := errors.AsType[statusError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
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
