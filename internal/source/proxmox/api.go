package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// ticketTTL is half of the two hours for which Proxmox honours a ticket.
const ticketTTL = time.Hour

// api makes the calls to one cluster.
type api struct {
	clusterConfig
	// Session holds the header that signs calls.
	connect.Session[http.Header]
	env    *connect.Env
	client *http.Client
}

// statusError is a reply other than 200. Its body is left out, as a proxy may echo the credential.
type statusError int

func (e statusError) Error() string {
	switch e {
	case http.StatusUnauthorized:
		return "the credential was refused (401)"
	case http.StatusForbidden:
		return "permission denied (403); the credential needs Sys.Audit and VM.Audit on /"
	}
	return fmt.Sprintf("unexpected HTTP %d", int(e))
}

var errUnexpectedReply = errors.New("the reply is not that of a Proxmox API; check the url")

// flag is a Perl boolean.
type flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *flag) UnmarshalJSON(raw []byte) error {
	*f = flag(connect.IsTrue(strings.Trim(string(raw), `"`)))
	return nil
}

// get returns the data of a reply.
func get[T any](ctx context.Context, a *api, path string) (T, error) {
	return send[T](ctx, a.client, connect.Call{URL: a.url + path, Header: a.Token})
}

func send[T any](ctx context.Context, client *http.Client, call connect.Call) (T, error) {
	var none T
	reply, err := call.Send(ctx, client)
	if err != nil {
		return none, connect.NoReply("the API", err)
	}
	if reply.Status != http.StatusOK {
		return none, statusError(reply.Status)
	}
	var envelope struct{ Data *T }
	err = json.Unmarshal(reply.Body, &envelope)
	if err != nil || envelope.Data == nil {
		return none, errUnexpectedReply
	}
	return *envelope.Data, nil
}

// members makes a round's first call, and logs in if it has to.
func (a *api) members(ctx context.Context) (members []member, err error) {
	loginErr := a.Use(ctx, func(http.Header) {
		members, err = get[[]member](ctx, a, "/cluster/status")
		if errors.Is(err, statusError(http.StatusUnauthorized)) {
			a.Refuse()
		}
	})
	return members, cmp.Or(loginErr, err)
}

// ticketReply is the answer to a login with a password.
type ticketReply struct {
	Ticket  string
	NeedTFA flag
}

func (a *api) login(ctx context.Context) (_ http.Header, until time.Time, _ error) {
	if a.password == "" {
		return http.Header{"Authorization": {"PVEAPIToken=" + a.tokenID + "=" + a.tokenSecret}}, until, nil
	}
	form := url.Values{"username": {a.username}, "password": {a.password}}
	session, err := send[ticketReply](ctx, a.client, connect.Call{URL: a.url + "/access/ticket", Post: form})
	a.env.Conceal(session.Ticket)
	switch {
	case errors.Is(err, statusError(http.StatusUnauthorized)):
		return nil, a.Now().Add(connect.PasswordPause), err
	case err != nil:
		return nil, until, err
	case bool(session.NeedTFA):
		return nil, until, errors.New("the user needs a second factor; use an API token")
	case session.Ticket == "":
		return nil, until, errUnexpectedReply
	}
	return http.Header{"Cookie": {"PVEAuthCookie=" + session.Ticket}}, a.Now().Add(ticketTTL), nil
}
