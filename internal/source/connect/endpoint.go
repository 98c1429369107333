package connect

import (
	"errors"
	"net/url"
	"strings"
)

// ParseEndpoint checks the URL of an API, and returns it with no last slash.
// Its errors leave the value out, as a credential may have been pasted there.
func ParseEndpoint(endpoint string) (string, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || !isWebURL(parsed) {
		return "", errors.New("the endpoint must be a URL that starts with https:// or http://")
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return "", errors.New("the endpoint must have no user name, password, query or fragment")
	}
	return strings.TrimRight(endpoint, "/"), nil
}

func isWebURL(u *url.URL) bool {
	if u.Host == "" {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http"
}
