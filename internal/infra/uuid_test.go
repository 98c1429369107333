package infra_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

func TestUUIDKeyIsTheSameForEverySpellingOfAUUID(t *testing.T) {
	want := infra.UUIDKey("00112233-4455-6677-8899-aabbccddeeff")
	if want == "" || want == infra.UUIDKey("00112233-4455-6677-8899-aabbccddeef0") {
		t.Fatalf("the key %q does not tell two UUIDs apart", want)
	}
	for _, uuid := range []string{
		"00112233-4455-6677-8899-AABBCCDDEEFF",
		"33221100-5544-7766-8899-aabbccddeeff",
		"{00112233-4455-6677-8899-aabbccddeeff}",
		"00112233445566778899aabbccddeeff",
	} {
		if got := infra.UUIDKey(uuid); got != want {
			t.Errorf("%s: got %q, want %q", uuid, got, want)
		}
	}
}

func TestUUIDKeyIsEmptyForWhatIsNoUUID(t *testing.T) {
	for _, uuid := range []string{"", "Not Settable", "00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"} {
		if got := infra.UUIDKey(uuid); got != "" {
			t.Errorf("%q: got %q", uuid, got)
		}
	}
}

func TestUUIDKeyIsEmptyForWhatManyBoardsShare(t *testing.T) {
	for _, uuid := range []string{"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009", "4C4C4544-0000-2010-8020-80C04F202020"} {
		if got := infra.UUIDKey(uuid); got != "" || infra.IsUnsetUUID(uuid) || !infra.SpellsUUID(uuid) {
			t.Errorf("%q: got %q", uuid, got)
		}
	}
}

// The operator's memory holds digests of these keys.
func TestUUIDKeyStaysAsItWasStored(t *testing.T) {
	const want = "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"
	if got := infra.UUIDKey("33221100-5544-7766-8899-aabbccddeeff"); got != want {
		t.Errorf("got %x", got)
	}
}

func TestSameUUID(t *testing.T) {
	const uuid, unset = "00112233-4455-6677-8899-aabbccddeeff", "00000000-0000-0000-0000-000000000000"
	for pair, want := range map[[2]string]bool{
		{uuid, "33221100-5544-7766-8899-AABBCCDDEEFF"}: true,
		{uuid, "00112233-4455-6677-8899-aabbccddeef0"}: false,
		{unset, unset}: true,
		{unset, "03000200-0400-0500-0006-000700080009"}: false,
		{uuid, ""}: false,
	} {
		if got := infra.SameUUID(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %t", pair, got)
		}
	}
}
