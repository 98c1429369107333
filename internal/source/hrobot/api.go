package hrobot

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	defaultEndpoint = "https://robot-ws.your-server.de"
	// callsPerHour is our third of Robot's 200, which the controller manager draws on too.
	callsPerHour = 200 / 3
)

var (
	errNoServer = errors.New("no such server")
	errNotAPI   = errors.New("the reply is not one of the Robot API, or is cut short; check the endpoint")
	errLogin    = errors.New("the Robot login failed (401), and is not tried again until the Secret changes," +
		" as three failures block the address; it needs a webservice user")
)

// turn lets one call at a time out of this process. Each call is a login, and
// Robot counts the failed ones by source address, whichever policy made them.
var turn = make(chan struct{}, 1)

type api struct {
	client        *http.Client
	gate          *connect.Gate
	endpoint      string
	authorization string
}

func newAPI(env *connect.Env) (*api, error) {
	user := env.Secret.Value("robot-user", "user", "username")
	password := env.Secret.Value("robot-password", "password")
	if user == "" || password == "" {
		return nil, env.Secret.Missing("the keys robot-user and robot-password")
	}
	login := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	env.Conceal(login, password)
	endpoint, err := connect.ParseEndpoint(cmp.Or(env.Secret.Value("robot-endpoint"), ownEndpoint(env.Secret), defaultEndpoint))
	if err != nil {
		return nil, err
	}
	client, err := env.HTTPClient(connect.HTTPOptions{Throttled: quotaReset})
	if err != nil {
		return nil, err
	}
	env.Gate.Ration(callsPerHour)
	return &api{client: client, gate: env.Gate, endpoint: endpoint, authorization: "Basic " + login}, nil
}

// ownEndpoint is the key endpoint, unless that is hcloud's, in a Secret that the two sources share.
func ownEndpoint(secret *connect.Secret) string {
	if secret.Value("token", "HCLOUD_TOKEN") != "" {
		return ""
	}
	return secret.Value("endpoint")
}

// refusal is the body of an error.
type refusal struct {
	Code string `json:"code"`
	// Interval is the span of a rate limit, in seconds.
	Interval int32 `json:"interval"`
}

// refusalIn returns the zero refusal for a body that is not Robot's.
func refusalIn(body []byte) refusal {
	var reply struct {
		Error refusal `json:"error"`
	}
	_ = json.Unmarshal(body, &reply)
	return reply.Error
}

// quotaReset returns when Robot takes calls again, or the zero time if the reply is not about its rate limit.
func quotaReset(_ *http.Response, body []byte, now time.Time) time.Time {
	refused := refusalIn(body)
	if refused.Code != "RATE_LIMIT_EXCEEDED" {
		return time.Time{}
	}
	if refused.Interval > 0 {
		return now.Add(time.Duration(refused.Interval) * time.Second)
	}
	return now.Add(time.Hour)
}

func (a *api) servers(ctx context.Context) ([]infra.Machine, error) {
	var entries []entry
	err := a.get(ctx, "/server", &entries)
	switch {
	case errors.Is(err, errNoServer):
		// Robot answers SERVER_NOT_FOUND for the list of an empty account.
		return nil, nil
	case err != nil:
		return nil, err
	case entries == nil:
		return nil, errNotAPI
	}
	machines := make([]infra.Machine, len(entries))
	for i, e := range entries {
		if e.Server.Number == 0 {
			return nil, errNotAPI
		}
		machines[i] = e.machine()
	}
	return machines, nil
}

// server returns nil and no error if Robot says that the account has no such server.
func (a *api) server(ctx context.Context, id infra.ID) (*infra.Machine, error) {
	var found entry
	err := a.get(ctx, "/server/"+strings.TrimPrefix(id.Key, idPrefix), &found)
	if errors.Is(err, errNoServer) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	machine := found.machine()
	if machine.ID != id.Key {
		return nil, errNotAPI
	}
	return &machine, nil
}

// get shuts the gate on a failed login before the next call may start.
func (a *api) get(ctx context.Context, path string, into any) error {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for an earlier call to Robot: %w", ctx.Err())
	}
	call := connect.Call{
		URL:    a.endpoint + path,
		Header: http.Header{"Authorization": {a.authorization}},
	}
	reply, err := call.Send(ctx, a.client)
	if err != nil {
		return err
	}
	code := refusalIn(reply.Body).Code
	switch {
	case reply.Status == http.StatusUnauthorized:
		a.gate.Shut(errLogin)
		return errLogin
	case reply.Status == http.StatusNotFound && code == "SERVER_NOT_FOUND":
		return errNoServer
	case reply.Status != http.StatusOK:
		return fmt.Errorf("the Robot endpoint answered %d %s", reply.Status, cmp.Or(code, http.StatusText(reply.Status)))
	}
	if err := json.Unmarshal(reply.Body, into); err != nil {
		return errNotAPI
	}
	return nil
}
