package infra_test

import (
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

func New(spec AcmeSource, env *connect.Env) (infra.Provider, error) {
	token, err := env.Secret.Require("token")
	if err != nil {
		return nil, err
	}
	env.Conceal(token)
	client, err := env.HTTPClient(connect.HTTPOptions{})
	if err != nil {
		return nil, err
	}
	return provider{sdk: newAcmeClient(client, token, spec.Project)}, nil
}
