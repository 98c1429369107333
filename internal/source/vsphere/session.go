package vsphere

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// vCenter has at most one session. One that vCenter has let expire is replaced when it is next needed.
type vCenter struct {
	config
	env  *connect.Env
	soap *soap.Client

	// mu keeps the logout from a round that is still under way.
	mu      sync.Mutex
	session connect.Session[*vim25.Client]
	closed  bool
}

func newVCenter(c config, env *connect.Env) (*vCenter, error) {
	env.Conceal(c.password)
	options := connect.HTTPOptions{CA: c.ca, Insecure: c.insecure, ServerName: c.server, Classify: classify, EntryTag: "<objects"}
	if c.thumbprint != "" {
		options.Pinned = func(certificate *x509.Certificate) bool {
			return c.thumbprint == plainThumbprint(soap.ThumbprintSHA256(certificate)) || c.thumbprint == plainThumbprint(soap.ThumbprintSHA1(certificate))
		}
	}
	bounded, err := env.HTTPClient(options)
	if err != nil {
		return nil, err
	}
	v := &vCenter{config: c, env: env, soap: soap.NewClient(&url.URL{Scheme: "https", Host: net.JoinHostPort(c.server, c.port), Path: vim25.Path}, false)}
	bounded.Jar = v.soap.Jar
	v.soap.Client, v.soap.UserAgent = *bounded, "node-cleanup"
	v.session.Now, v.session.SignIn = env.Now, v.login
	env.OnClose(v.logout)
	return v, nil
}

func classify(body []byte) connect.Outcome {
	switch says := func(kind string) bool { return bytes.Contains(body, []byte(`type="`+kind+`"`)) }; {
	case says("InvalidLogin"), says("NoPermission"):
		return connect.OutcomeDenied
	case says("ManagedObjectNotFound"), says("NotAuthenticated"):
		return connect.OutcomeAnswered
	}
	return connect.OutcomeFailed
}

func (v *vCenter) login(ctx context.Context) (_ *vim25.Client, until time.Time, _ error) {
	client, err := vim25.NewClient(ctx, v.soap)
	if err != nil {
		return nil, until, v.explain(err)
	}
	if client.ServiceContent.SessionManager == nil || client.ServiceContent.ViewManager == nil || !client.IsVC() {
		// A host alone cannot say that a VM has not moved to another.
		return nil, until, v.problem("it is no vCenter")
	}
	_, err = methods.Login(ctx, client, &types.Login{This: *client.ServiceContent.SessionManager, UserName: v.user, Password: v.password})
	switch {
	case fault.Is(err, &types.InvalidLogin{}) && v.passwordCutShort:
		return nil, v.env.Now().Add(connect.PasswordPause), v.problem("the login was refused, and in vsphere.conf a # or ; starts a comment in the middle of the password; write it in double quotes")
	case fault.Is(err, &types.InvalidLogin{}):
		return nil, v.env.Now().Add(connect.PasswordPause), v.problem("the user name or the password was refused")
	case err != nil:
		return nil, until, v.explain(err)
	}
	if cookie := v.soap.SessionCookie(); cookie != nil {
		v.env.Conceal(cookie.Value)
	}
	return client, v.env.Now().AddDate(100, 0, 0), nil
}

// use runs the work in the session, and again in a new one if that had ended.
func (v *vCenter) use(ctx context.Context, work func(*vim25.Client) error) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return v.problem("the source is closed")
	}
	if refused := v.session.Use(ctx, func(client *vim25.Client) {
		if err = work(client); fault.Is(err, &types.NotAuthenticated{}) {
			v.session.Refuse()
		}
	}); refused != nil || err == nil {
		return refused
	}
	return v.explain(err)
}

func (v *vCenter) logout(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if client := v.session.Token; client != nil && !v.closed {
		// If this fails, vCenter ends the session once it has been idle.
		_, _ = methods.Logout(ctx, client, &types.Logout{This: *client.ServiceContent.SessionManager})
	}
	v.closed = true
}

func (v *vCenter) explain(err error) error {
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case fault.Is(err, &types.NotAuthenticated{}):
		return v.problem("it does not accept the session")
	case fault.Is(err, &types.NoPermission{}):
		return v.problem("the account is denied; give it the Read-only role on the vCenter, with propagation")
	case errors.Is(err, connect.ErrListTooLong):
		return v.problem(err.Error())
	case unanswered, soap.IsSoapFault(err), soap.IsVimFault(err):
		return connect.NoReply("vCenter "+v.server, err)
	}
	// The decoder's error may quote the reply.
	return v.problem("the reply is not one of the vSphere API, or is incomplete")
}

func (v *vCenter) problem(what string) error { return fmt.Errorf("vCenter %s: %s", v.server, what) }
