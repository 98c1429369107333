package azure

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

var errIncomplete = errors.New("the reply lacks what was asked for")

// apiError is a refusal. Its code is empty unless the body is Resource Manager's own.
type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string {
	advice := e.message
	switch {
	case e.code == "":
		return fmt.Sprintf("HTTP %d, with no error of Azure's own", e.status)
	case e.status == http.StatusUnauthorized:
		advice = "check the credential, and that the subscription is its tenant's"
	case e.code == "AuthorizationFailed":
		advice = "give the identity the Reader role on the resource group"
	case e.code == "ResourceGroupNotFound":
		advice = "Azure also says so of groups that exist; if this one was deleted, delete its Nodes by hand"
	}
	return fmt.Sprintf("HTTP %d %s: %s", e.status, e.code, advice)
}

// explain replaces the SDK's errors, which hold URLs and whole replies.
func explain(err error) error {
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return connect.WithoutURL(err)
	}
	var body struct {
		Error struct{ Code, Message string }
	}
	if err := decodeErrorBody(refusal.RawResponse, &body); err != nil {
		return &apiError{status: refusal.StatusCode}
	}
	return &apiError{status: refusal.StatusCode, code: body.Error.Code, message: body.Error.Message}
}

// decodeErrorBody reads the JSON of a reply that the SDK has read before.
func decodeErrorBody(reply *http.Response, into any) error {
	payload, err := runtime.Payload(reply)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, into)
}

// notFoundCode returns Azure's code for a 404, or "" for any other outcome.
func notFoundCode(err error) string {
	refusal, ok := errors.AsType[*apiError](err)
	if ok && refusal.status == http.StatusNotFound {
		return refusal.code
	}
	return ""
}

// isSetGone says whether the error means that the collection is a scale set that does not exist.
func isSetGone(c collection, err error) bool {
	return c.set != "" && notFoundCode(err) == "ParentResourceNotFound"
}

// isMiss says whether the error means that there is no such VM. A missing group or subscription does not.
func isMiss(r resource, err error) bool {
	switch notFoundCode(err) {
	case "ResourceNotFound":
		return true
	case "NotFound":
		// Azure uses this code for a member that its scale set does not have.
		return r.set != ""
	}
	return isSetGone(r.collection, err)
}
