package connect

import (
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// minCredentialLength keeps Scrub from shredding ordinary words.
	minCredentialLength = 4
	// maxConcealed bounds the list, as session tokens come and go for as long as a source lives.
	maxConcealed     = 64
	maxMessageLength = 400
)

// Conceal names credentials that Scrub must remove. Providers and proxies echo them in errors.
func (e *Env) Conceal(credentials ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, credential := range credentials {
		if len(credential) < minCredentialLength || slices.Contains(e.concealed, credential) {
			continue
		}
		if len(e.concealed) == maxConcealed {
			// The first half holds the Secret's own credentials, which must stay. The oldest token after them goes.
			const oldestToken = maxConcealed / 2
			e.concealed = slices.Delete(e.concealed, oldestToken, oldestToken+1)
		}
		e.concealed = append(e.concealed, credential)
	}
}

// Scrub makes a source's message fit for a status or a log: short, on one line, with no credential.
func (e *Env) Scrub(message string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, credential := range e.concealed {
		message = strings.ReplaceAll(message, credential, "[redacted]")
	}
	return text.Clip(text.Line(message), maxMessageLength)
}
