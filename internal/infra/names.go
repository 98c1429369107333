package infra

import (
	"net/netip"
	"strings"
)

// ShortName returns a name without its domain. An address is left whole.
func ShortName(name string) string {
	short, _, dotted := strings.Cut(name, ".")
	if !dotted {
		return name
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return name
	}
	return short
}

// IsShortFormOf says whether a name is the other one without its domain.
func IsShortFormOf(short, full string) bool {
	return short != full && short == ShortName(full)
}

// SameName says whether two names, both in lower case, can be one host's. Two different full names never are.
func SameName(a, b string) bool {
	return a == b || IsShortFormOf(a, b) || IsShortFormOf(b, a)
}
