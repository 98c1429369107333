package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
)

// renewBefore keeps a token from ending in the middle of a round. The metadata server renews its own a little earlier.
const renewBefore = 3 * time.Minute

// session holds the access token, and signs calls with it. An oauth2.TokenSource
// would keep the context that it was made with, and so outlive a round's deadline.
type session struct {
	env      *connect.Env
	identity identity
	base     http.RoundTripper

	token   string
	renewAt time.Time
	refused atomic.Bool
}

// open gets a token if one is due. It comes before a round's calls, so that a bad credential is tried once.
func (s *session) open(ctx context.Context) error {
	if !s.refused.Load() && s.env.Now().Before(s.renewAt) {
		return nil
	}
	token, lifetime, err := s.identity.token(ctx)
	if err == nil && token == "" {
		err = errors.New("the reply holds no access token")
	}
	if err != nil {
		return fmt.Errorf("signing in to Google Cloud: %w", err)
	}
	s.env.Conceal(token)
	s.token, s.renewAt = token, s.env.Now().Add(lifetime-renewBefore)
	s.refused.Store(false)
	return nil
}

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+s.token)
	reply, err := s.base.RoundTrip(request)
	if err == nil && reply.StatusCode == http.StatusUnauthorized {
		s.refused.Store(true)
	}
	return reply, err
}
