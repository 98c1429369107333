package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	pages, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range pages {
		got, _ := os.ReadFile(path) // A missing page differs too.
		if difference := cmp.Diff(string(got), want); difference != "" {
			t.Errorf("%s is out of date; run make generate-docs\n%s", path, difference)
		}
	}
}
