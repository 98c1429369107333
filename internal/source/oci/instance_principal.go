package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// asInstance signs in as the instance on which the pod runs. Each sign-in gets a new provider of the SDK's,
// as one that is kept would renew its token by itself in the middle of a round, with no context.
func asInstance(env *connect.Env, client *http.Client) signIn {
	return func(ctx context.Context) (identity, time.Time, error) {
		key, regionName, err := instanceKey(signInCalls{ctx: ctx, client: client})
		if err != nil {
			return identity{}, time.Time{}, fmt.Errorf("signing in: instance principals need an OCI host; elsewhere, name a Secret with a key: %w", err)
		}
		home, err := findRegion(regionName)
		if err != nil {
			return identity{}, time.Time{}, fmt.Errorf("signing in: %w", err)
		}
		return sessionOf(key, home, env)
	}
}

// errNoSession stands in for the SDK's own errors, which quote the replies.
var errNoSession = errors.New("the metadata service or the auth service sent a reply that cannot be read")

// instanceKey has the SDK trade the host's certificate for a session.
func instanceKey(calls signInCalls) (_ signingKey, regionName string, err error) {
	sdkGlobals.Lock()
	defer sdkGlobals.Unlock()
	defer func() {
		switch cause := recover().(type) {
		case nil:
			return
		case failedCall:
			err = cause.err
		default:
			// The SDK also panics on a token that has no end.
			err = errNoSession
		}
	}()

	provider, err := auth.InstancePrincipalConfigurationProviderWithCustomClient(
		func(common.HTTPRequestDispatcher) (common.HTTPRequestDispatcher, error) { return calls, nil })
	if err != nil {
		return signingKey{}, "", errNoSession
	}
	key, keyErr := provider.PrivateRSAKey()
	id, idErr := provider.KeyID()
	regionName, regionErr := provider.Region()
	if errors.Join(keyErr, idErr, regionErr) != nil {
		return signingKey{}, "", errNoSession
	}
	return signingKey{id: id, key: key}, regionName, nil
}

// signInCalls sends the SDK's calls for one sign-in through our bounded client.
type signInCalls struct {
	ctx    context.Context
	client *http.Client
}

// failedCall is the panic with which signInCalls leaves the SDK. Given an error, the SDK would sleep and
// try again for two minutes, which no setting or context stops.
type failedCall struct{ err error }

// Do implements common.HTTPRequestDispatcher.
func (c signInCalls) Do(request *http.Request) (*http.Response, error) {
	// Parse needs the lock too, and must not wait for the network.
	sdkGlobals.Unlock()
	defer sdkGlobals.Lock()

	reply, err := c.client.Do(request.WithContext(c.ctx))
	if err != nil {
		panic(failedCall{connect.WithoutURL(err)})
	}
	if reply.StatusCode != http.StatusOK {
		defer func() { _ = reply.Body.Close() }()
		panic(failedCall{refusalIn(reply.StatusCode, reply.Body)})
	}
	return reply, nil
}
