package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// renewBefore keeps a token from ending in the middle of a round. The metadata server renews its own a little earlier.
const renewBefore = 3 * time.Minute

// session signs calls with an access token.
type session struct {
	connect.Session[string]
	identity identity
	base     http.RoundTripper
}

func (s *session) signIn(ctx context.Context) (string, time.Time, error) {
	token, lifetime, err := s.identity.token(ctx)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("signing in to Google Cloud: %w", err)
	}
	if token == "" {
		return "", time.Time{}, errors.New("signing in to Google Cloud: the reply holds no access token")
	}
	return token, s.Now().Add(lifetime - renewBefore), nil
}

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+s.Token)
	reply, err := s.base.RoundTrip(request)
	if err == nil && reply.StatusCode == http.StatusUnauthorized {
		s.Refuse()
	}
	return reply, err
}
