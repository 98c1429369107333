package connect

import "github.com/google/uuid"

// IsUUID says whether s is a UUID in its usual form, with dashes and in either letter case.
func IsUUID(s string) bool {
	// uuid.Validate also takes forms with braces, a urn: prefix or no dashes, which all have another length.
	const usualLength = 36
	return len(s) == usualLength && uuid.Validate(s) == nil
}
