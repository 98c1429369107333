package infra

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// All that reads or compares system UUIDs is in this file. Firmware differs in letter case and in
// the byte order of the first three groups, and some firmware has no UUID of its own.

// placeholders are UUIDs that many boards are shipped with.
var placeholders = []uuid.UUID{
	inOneByteOrder(uuid.MustParse("03000200-0400-0500-0006-000700080009")),
	inOneByteOrder(uuid.MustParse("03020100-0504-0706-0809-0a0b0c0d0e0f")),
	inOneByteOrder(uuid.MustParse("10000000-0000-8000-0040-000000000000")),
	inOneByteOrder(uuid.MustParse("12345678-1234-5678-90ab-cddeefaabbcc")),
	// Dell derives the UUID from the service tag, which a replacement board may lack.
	inOneByteOrder(uuid.MustParse("4c4c4544-0000-2010-8020-80c04f202020")),
}

// UUIDKey is the same for every spelling of a UUID. It is empty for text that is no UUID,
// and for a UUID that tells no machine from the next.
func UUIDKey(written string) string {
	id, ok := parseUUID(written)
	if !ok {
		return ""
	}
	id = inOneByteOrder(id)
	repeatsOneByte := slices.Min(id[:]) == slices.Max(id[:])
	if repeatsOneByte || slices.Contains(placeholders, id) {
		return ""
	}
	return string(id[:])
}

// SameUUID says whether two machines report the same UUID. Only if UUIDKey is not empty does that suggest one machine.
func SameUUID(a, b string) bool {
	if strings.EqualFold(a, b) {
		return true
	}
	key := UUIDKey(a)
	return key != "" && key == UUIDKey(b)
}

// IsUUID says whether s is a UUID in its usual form, with dashes and in either letter case.
func IsUUID(s string) bool {
	// uuid.Validate also takes forms with braces, a urn: prefix or no dashes, which all have another length.
	const usualLength = 36
	return len(s) == usualLength && uuid.Validate(s) == nil
}

// SpellsUUID says whether s is a UUID in any form that UUIDKey reads, a placeholder included.
func SpellsUUID(s string) bool {
	_, ok := parseUUID(s)
	return ok
}

// IsUnsetUUID is true for all zeros and all Fs, which SMBIOS reserves for a machine that has no UUID.
func IsUnsetUUID(s string) bool {
	id, ok := parseUUID(s)
	if !ok {
		return false
	}
	return id == uuid.Nil || id == uuid.Max
}

// ByteOrders returns a UUID in lower case, both as given and as firmware of the other byte order reports it.
// The result is nil if written is no UUID.
func ByteOrders(written string) []string {
	id, ok := parseUUID(written)
	if !ok {
		return nil
	}
	return []string{id.String(), inOtherByteOrder(id).String()}
}

// parseUUID takes dashes anywhere, which uuid.Parse refuses. Every claim comes here, so the work stays on the stack.
func parseUUID(written string) (id uuid.UUID, ok bool) {
	digits := make([]byte, 0, 2*len(id))
	for _, c := range []byte(strings.Trim(written, "{} ")) {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	if len(digits) != 2*len(id) {
		return uuid.Nil, false
	}
	_, err := hex.Decode(id[:], digits)
	return id, err == nil
}

func inOtherByteOrder(id uuid.UUID) uuid.UUID {
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// inOneByteOrder picks the lower of the two. Remembered machines hold a digest of the result, so the choice must never change.
func inOneByteOrder(id uuid.UUID) uuid.UUID {
	other := inOtherByteOrder(id)
	if slices.Compare(other[:], id[:]) < 0 {
		return other
	}
	return id
}
