package connect

import (
	"context"
	"sync/atomic"
	"time"
)

// PasswordPause follows a refused password, so that we do not lock out an account that others share.
const PasswordPause = 5 * time.Minute

// Session keeps what a sign-in gave. A Session signs in between rounds of calls, never within one, so that a bad credential is
// tried once a round. An oauth2.TokenSource would keep the context that it was made with, and outlive a round's deadline.
type Session[T any] struct {
	Now func() time.Time
	// SignIn also says until when its result stands, be that a token or an error. The zero time is one round.
	SignIn func(context.Context) (token T, until time.Time, err error)
	// Token is set once Open has succeeded.
	Token T

	until   time.Time
	err     error
	refused atomic.Bool
}

// Open signs in if that is due.
func (s *Session[T]) Open(ctx context.Context) error {
	if s.due() {
		s.Token, s.until, s.err = s.SignIn(ctx)
		s.refused.Store(false)
	}
	return s.err
}

// Use opens the session and runs the work, and does both again if a token from an earlier round is refused.
func (s *Session[T]) Use(ctx context.Context, work func(T)) error {
	hasEarlierToken := s.err == nil && !s.due()
	if hasEarlierToken {
		work(s.Token)
		if !s.refused.Load() {
			return nil
		}
	}
	if err := s.Open(ctx); err != nil {
		return err
	}
	work(s.Token)
	return nil
}

// Refuse notes that the provider no longer takes the token. Any goroutine may call it.
func (s *Session[T]) Refuse() { s.refused.Store(true) }

// due says whether it is time to sign in: the provider has refused the token, or the last result has expired.
func (s *Session[T]) due() bool {
	return s.refused.Load() || !s.Now().Before(s.until)
}
