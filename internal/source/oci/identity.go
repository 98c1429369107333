package oci

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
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

// exchange trades the pod's own credential for a token that vouches for a public key, given as DER.
// The SDK's own exchanges are not used: they sleep between retries, heed no context, and one takes no HTTP client.
type exchange func(ctx context.Context, publicKey []byte) (token string, home region, err error)

func newSignIn(c config, env *connect.Env, client *http.Client, getenv func(string) string) (signIn, error) {
	if c.principal == instancePrincipal {
		return sessionBy(instanceExchange(env, client, getenv), env), nil
	}
	home, err := findRegion(c.region)
	if err != nil {
		return nil, err
	}
	if c.principal == workloadPrincipal {
		return sessionBy(workloadExchange(env, home, getenv), env), nil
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

// sessionBy signs in with a new key each time, for which the exchange gets a session token.
func sessionBy(exchange exchange, env *connect.Env) signIn {
	return func(ctx context.Context) (identity, time.Time, error) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return identity{}, time.Time{}, err
		}
		public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
		if err != nil {
			return identity{}, time.Time{}, err
		}
		token, home, err := exchange(ctx, public)
		if err != nil {
			return identity{}, time.Time{}, fmt.Errorf("signing in: %w", err)
		}
		token = strings.TrimPrefix(token, "ST$")
		env.Conceal(token)

		var claims jwt.RegisteredClaims
		_, _, err = jwt.NewParser().ParseUnverified(token, &claims)
		if err != nil || claims.ExpiresAt == nil {
			return identity{}, time.Time{}, errors.New("signing in: the reply holds no session token")
		}
		session := identity{signingKey: signingKey{id: "ST$" + token, key: key}, home: home}
		return session, claims.ExpiresAt.Add(-renewEarly), nil
	}
}

// decodeSessionToken reads the JSON with which either exchange answers.
func decodeSessionToken(body []byte) (string, error) {
	var session struct{ Token string }
	if err := json.Unmarshal(body, &session); err != nil {
		return "", errIncomplete
	}
	return session.Token, nil
}
