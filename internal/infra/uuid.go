package infra

import (
	"encoding/hex"
	"slices"
	"strings"
)

// UUIDKey is the same for a UUID in either letter case and byte order. It is
// empty for what firmware reports when it has no UUID.
func UUIDKey(uuid string) string {
	// Every claim comes here, so the work stays on the stack.
	digits := make([]byte, 0, 32)
	for _, c := range []byte(strings.Trim(uuid, "{} ")) {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	var plain [16]byte
	if len(digits) != 2*len(plain) {
		return ""
	}
	if _, err := hex.Decode(plain[:], digits); err != nil {
		return ""
	}
	if slices.Min(plain[:]) == slices.Max(plain[:]) {
		return ""
	}
	swapped := plain
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	if slices.Compare(swapped[:], plain[:]) < 0 {
		plain = swapped
	}
	return string(plain[:])
}
