package main

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

func TestChartHasNotDriftedFromConfig(t *testing.T) {
	checkout := os.DirFS("../..")
	files, err := generate(checkout)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := fs.ReadFile(checkout, path.Join(chart, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run make generate-chart", name)
		}
	}
	crds, err := fs.Glob(checkout, chart+"/crds/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range crds {
		if files[strings.TrimPrefix(name, chart+"/")] == nil {
			t.Errorf("%s is not in config/crd/bases; remove it", name)
		}
	}
}
