package hcloud

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	m.Run()
}

func target(network string) conformance.Target {
	return conformance.Target{
		Traits: Traits(),
		Start:  func(fleet *doubles.Fleet) doubles.Double { return hclouddouble.Start(fleet) },
		New: func(env *connect.Env) (infra.Provider, error) {
			return New(v1alpha1.HCloudSource{Network: network}, env)
		},
		MaxCalls: 106,
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target("")) }
