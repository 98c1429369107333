package connect

import "github.com/google/uuid"

// IsUUID says whether s is a UUID in its usual form, with dashes and in either letter case.
func IsUUID(s string) bool { return len(s) == 36 && uuid.Validate(s) == nil }
