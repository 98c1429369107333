package controller

import (
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// sourceErrors keeps one failure of a source, which all of a policy's suspects run into, to one log line an hour.
type sourceErrors struct {
	mu   sync.Mutex
	last map[string]loggedError
}

type loggedError struct {
	message string
	at      time.Time
}

// repeats says whether the policy's error was logged within the last hour. If not, the error now counts as logged.
func (s *sourceErrors) repeats(policyName, message string, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.last[policyName]
	if now.Sub(last.at) < time.Hour && text.SameGist(last.message, message) {
		return true
	}
	if s.last == nil {
		s.last = map[string]loggedError{}
	}
	s.last[policyName] = loggedError{message: message, at: now}
	return false
}
