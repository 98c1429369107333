package oci

import (
	"context"
	"crypto/rsa"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// renewEarly leaves a round time to end before its session does.
const renewEarly = 5 * time.Minute

// signingKey is a key, and the name by which OCI knows it.
type signingKey struct {
	id  string
	key *rsa.PrivateKey
}

// KeyID implements common.KeyProvider.
func (k signingKey) KeyID() (string, error) { return k.id, nil }

// PrivateRSAKey implements common.KeyProvider.
func (k signingKey) PrivateRSAKey() (*rsa.PrivateKey, error) { return k.key, nil }

// identity is what signs the calls. All of them stay in the realm of its home region.
type identity struct {
	signingKey
	home region
}

// signIn gets an identity, and says when to renew it.
type signIn func(context.Context) (identity, time.Time, error)

func newSignIn(c config, env *connect.Env, client *http.Client, getenv func(string) string) (signIn, error) {
	if c.principal == instancePrincipal {
		return asInstance(env, client), nil
	}
	home, err := findRegion(c.region)
	if err != nil {
		return nil, err
	}
	if c.principal == workloadPrincipal {
		return asWorkload(env, home, getenv), nil
	}
	env.Conceal(c.key, c.passphrase)
	key, err := parseKey(c.key, c.passphrase)
	if err != nil {
		return nil, err
	}
	keyID := c.tenancy + "/" + c.user + "/" + c.fingerprint
	user := identity{signingKey: signingKey{id: keyID, key: key}, home: home}
	// A user's key signs each call itself, so there is no session to get or renew.
	return func(context.Context) (identity, time.Time, error) {
		return user, time.Time{}, nil
	}, nil
}

func parseKey(pem, passphrase string) (*rsa.PrivateKey, error) {
	key, err := common.PrivateKeyFromBytesWithPassword([]byte(pem), []byte(passphrase))
	if err != nil || key == nil {
		return nil, errors.New("the key is not an RSA private key in PEM, or its passphrase is wrong")
	}
	return key, nil
}

// sessionPrefix starts the id of a key that a session token vouches for. The token follows.
const sessionPrefix = "ST$"

// sessionOf returns the identity of a session's key, and when to renew it.
func sessionOf(key signingKey, home region, env *connect.Env) (identity, time.Time, error) {
	token := strings.TrimPrefix(key.id, sessionPrefix)
	env.Conceal(token)

	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	if err != nil || claims.ExpiresAt == nil {
		return identity{}, time.Time{}, errors.New("signing in: the reply holds no session token")
	}
	return identity{signingKey: key, home: home}, claims.ExpiresAt.Add(-renewEarly), nil
}
