// Package compat checks that all that a release offered is still there.
//
// Each file in testdata lists one release's offer, a fact to a line, and is never edited. docs/testing.md says how to add one.
package compat

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var newRelease = flag.String("release", "", "Write today's list to testdata, under this release's name.")

// offer is a set of facts that users can rely on.
type offer map[string]bool

func (o offer) add(format string, args ...any) { o[fmt.Sprintf(format, args...)] = true }

func (o offer) sorted() []string { return slices.Sorted(maps.Keys(o)) }

func TestAllThatWasReleasedIsStillThere(t *testing.T) {
	today := offer{}
	addCommands(today)
	must(t, errors.Join(addMetrics(today), addAlerts(today), addChartValues(today), addCRDs(today), addGoAPI(today)))
	if *newRelease != "" {
		must(t, writeRelease(*newRelease, today))
	}
	for name, released := range releases(t) {
		for _, line := range released.sorted() {
			if !today[line] {
				t.Errorf("%s offered what is now gone or changed: %s", name, line)
			}
		}
	}
}

func releases(t *testing.T) map[string]offer {
	files, err := filepath.Glob("testdata/*.txt")
	if must(t, err); len(files) == 0 {
		t.Fatal("testdata lists no release")
	}
	all := map[string]offer{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		released := offer{}
		for line := range strings.Lines(string(content)) {
			released[strings.TrimSpace(line)] = true
		}
		all[strings.TrimSuffix(filepath.Base(file), ".txt")] = released
	}
	return all
}

// writeRelease refuses to replace a list.
func writeRelease(name string, today offer) error {
	file, err := os.OpenFile(filepath.Join("testdata", name+".txt"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, strings.Join(today.sorted(), "\n"))
	return errors.Join(err, file.Close())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
