package proxmox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
	"nodecleanup.dev/node-cleanup/internal/existence/selfhosted"
)

// ticketLife is half of the two hours for which Proxmox honours a ticket.
const ticketLife = time.Hour

// api makes the calls to one cluster.
type api struct {
	clusterConfig
	env    *connect.Env
	client *http.Client

	// These change between rounds of calls, never within one.
	ticket               string
	renewAt, pausedUntil time.Time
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
	*f = flag(selfhosted.IsTrue(strings.Trim(string(raw), `"`)))
	return nil
}

// get returns the data of a reply.
func get[T any](ctx context.Context, a *api, path string) (T, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+path, nil)
	if err != nil {
		return *new(T), err
	}
	if a.password != "" {
		request.Header.Set("Cookie", "PVEAuthCookie="+a.ticket)
	} else {
		request.Header.Set("Authorization", "PVEAPIToken="+a.tokenID+"="+a.tokenSecret)
	}
	return send[T](a.client, request)
}

func send[T any](client *http.Client, request *http.Request) (T, error) {
	var none T
	reply, err := client.Do(request)
	if err != nil {
		return none, selfhosted.NoReply("the API", err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return none, statusError(reply.StatusCode)
	}
	var envelope struct {
		Data *T `json:"data"`
	}
	if body, err := io.ReadAll(reply.Body); err != nil || json.Unmarshal(body, &envelope) != nil || envelope.Data == nil {
		return none, errUnexpectedReply
	}
	return *envelope.Data, nil
}

// members makes a round's first call, and logs in if it has to.
func (a *api) members(ctx context.Context) ([]member, error) {
	if a.password == "" || a.env.Now().Before(a.renewAt) {
		members, err := get[[]member](ctx, a, "/cluster/status")
		if a.password == "" || !errors.Is(err, statusError(http.StatusUnauthorized)) {
			return members, err
		}
	}
	if err := a.login(ctx); err != nil {
		return nil, err
	}
	return get[[]member](ctx, a, "/cluster/status")
}

func (a *api) login(ctx context.Context) error {
	a.renewAt = time.Time{}
	if a.env.Now().Before(a.pausedUntil) {
		return statusError(http.StatusUnauthorized)
	}
	form := url.Values{"username": {a.username}, "password": {a.password}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+"/access/ticket", strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	session, err := send[struct {
		Ticket  string `json:"ticket"`
		NeedTFA flag   `json:"NeedTFA"`
	}](a.client, request)
	a.env.Conceal(session.Ticket)
	switch {
	case errors.Is(err, statusError(http.StatusUnauthorized)):
		a.pausedUntil = a.env.Now().Add(selfhosted.PasswordPause)
		return err
	case err != nil:
		return err
	case bool(session.NeedTFA):
		return errors.New("the user needs a second factor; use an API token")
	case session.Ticket == "":
		return errUnexpectedReply
	}
	a.ticket, a.renewAt = session.Ticket, a.env.Now().Add(ticketLife)
	return nil
}
