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
