package compat

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// These reasons of events have no constant in the released API, so the source is searched for them.
func TestTheReasonsThatOnlyEventsHaveAreStillThere(t *testing.T) {
	var source strings.Builder
	for _, folder := range []string{"api", "internal"} {
		must(t, filepath.WalkDir(filepath.Join(root, folder), func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			content, err := os.ReadFile(name)
			source.Write(content)
			return err
		}))
	}
	for _, reason := range []string{"EtcdMemberRemoved", "Recovered", "Uncordoned"} {
		if !strings.Contains(source.String(), strconv.Quote(reason)) {
			t.Errorf("no code has the event reason %s", reason)
		}
	}
}
