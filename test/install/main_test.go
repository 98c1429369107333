// Package install checks config/ and the manual's YAML against a real API server.
package install

import (
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var bed *testbed.Bed

func TestMain(m *testing.M) {
	testbed.Main(controlplane.Options{NoControllerManager: true}, func(b *testbed.Bed) (int, error) {
		bed = b
		return m.Run(), nil
	})
}
