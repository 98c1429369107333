package connect

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxPause bounds what a provider can ask for, so that one odd header cannot stop cleanup for good.
const maxPause = time.Hour

// Gate stops calls that a provider has asked us not to make. The zero value is open.
type Gate struct {
	mu     sync.Mutex
	until  time.Time
	shut   error
	budget *rate.Limiter
}

// Pause stops calls until that time.
func (g *Gate) Pause(now, until time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	latest := now.Add(maxPause)
	if until.After(latest) {
		until = latest
	}
	if until.After(g.until) {
		g.until = until
	}
}

// PausedUntil is when the last pause ends, or zero.
func (g *Gate) PausedUntil() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.until
}

// Shut stops calls until the Secret changes.
func (g *Gate) Shut(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = cause
}

// Ration holds us to our share of a quota that the provider's other clients draw on too.
func (g *Gate) Ration(callsPerHour int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.budget == nil || g.budget.Burst() != callsPerHour {
		callsPerSecond := rate.Limit(callsPerHour) / 3600
		g.budget = rate.NewLimiter(callsPerSecond, callsPerHour)
	}
}

// ErrThrottled is in every error for a call that was held back or refused for its rate.
var ErrThrottled = errors.New("throttled")

var errRationUsedUp = fmt.Errorf("%w: our share of the provider's quota is used up for now", ErrThrottled)

// Pass takes one call from the ration, or says why no call may be made now. A spare call leaves half of the ration alone.
func (g *Gate) Pass(now time.Time, spare bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut != nil {
		return g.shut
	}
	if now.Before(g.until) {
		return pausedUntil(g.until)
	}
	if g.budget == nil {
		return nil
	}
	half := float64(g.budget.Burst()) / 2
	if spare && g.budget.TokensAt(now) < half {
		return errRationUsedUp
	}
	if !g.budget.AllowN(now, 1) {
		return errRationUsedUp
	}
	return nil
}

func pausedUntil(until time.Time) error {
	return fmt.Errorf("%w: the provider asks for no calls until %s", ErrThrottled, text.Time(until))
}
