package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

var errIncomplete = errors.New("the reply lacks what was asked for")

// apiError is a refusal. Its Code is empty unless the body is OCI's own.
type apiError struct {
	status        int
	Code, Message string
}

func (e *apiError) Error() string {
	switch e.Code {
	case "":
		return fmt.Sprintf("HTTP %d, with no error of OCI's own", e.status)
	case "NotAuthenticated":
		return "HTTP 401 NotAuthenticated: check the key, its fingerprint, the user, the tenancy and the clock"
	}
	return fmt.Sprintf("HTTP %d %s: %s", e.status, e.Code, e.Message)
}

func isHiddenOrMissing(err error) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.status == http.StatusNotFound && refusal.Code == "NotAuthorizedOrNotFound"
}

func signAt(now time.Time, signer common.HTTPRequestSigner) func(*http.Request) error {
	return func(request *http.Request) error {
		request.Header.Set("Date", now.UTC().Format(http.TimeFormat))
		return signer.Sign(request)
	}
}

// send makes any status but 200 an error.
func send(ctx context.Context, client *http.Client, call connect.Call) (connect.Reply, error) {
	reply, err := call.Send(ctx, client)
	if err != nil || reply.Status == http.StatusOK {
		return reply, err
	}
	return reply, refusalIn(reply.Status, bytes.NewReader(reply.Body))
}

func refusalIn(status int, body io.Reader) error {
	refusal := &apiError{status: status}
	// Any other body, such as a proxy's page, is not shown.
	_ = json.NewDecoder(body).Decode(refusal)
	return refusal
}
