package oci

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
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

func newPost(ctx context.Context, address string, body any) (*http.Request, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

func sign(request *http.Request, signer common.HTTPRequestSigner, now time.Time) error {
	request.Header.Set("Date", now.UTC().Format(http.TimeFormat))
	return signer.Sign(request)
}

// send returns the body and headers of a 200.
func send(client *http.Client, request *http.Request) ([]byte, http.Header, error) {
	reply, err := client.Do(request)
	if err != nil {
		// The outer error adds only the URL, which differs from page to page.
		return nil, nil, cmp.Or(errors.Unwrap(err), err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, nil, err
	}
	if reply.StatusCode != http.StatusOK {
		refusal := &apiError{status: reply.StatusCode}
		// Any other body, such as a proxy's page, is not shown.
		_ = json.Unmarshal(body, refusal)
		return nil, nil, refusal
	}
	return body, reply.Header, nil
}
