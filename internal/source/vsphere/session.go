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

// vCenter has at most one session. A session that vCenter has let expire is replaced when it is next needed.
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
			sha256 := plainThumbprint(soap.ThumbprintSHA256(certificate))
			sha1 := plainThumbprint(soap.ThumbprintSHA1(certificate))
			return c.thumbprint == sha256 || c.thumbprint == sha1
		}
	}
	bounded, err := env.HTTPClient(options)
	if err != nil {
		return nil, err
	}
	endpoint := &url.URL{Scheme: "https", Host: net.JoinHostPort(c.server, c.port), Path: vim25.Path}
	// The SDK's own TLS settings go unused, as the bounded client replaces its transport.
	const insecure = false
	v := &vCenter{config: c, env: env, soap: soap.NewClient(endpoint, insecure)}
	bounded.Jar = v.soap.Jar
	v.soap.Client = *bounded
	v.soap.UserAgent = "node-cleanup"
	v.session.Now = env.Now
	v.session.SignIn = v.login
	env.OnClose(v.logout)
	return v, nil
}

func classify(body []byte) connect.Outcome {
	hasFault := func(kind string) bool { return bytes.Contains(body, []byte(`type="`+kind+`"`)) }
	switch {
	case hasFault("InvalidLogin"), hasFault("NoPermission"):
		return connect.OutcomeDenied
	case hasFault("ManagedObjectNotFound"), hasFault("NotAuthenticated"):
		return connect.OutcomeAnswered
	}
	return connect.OutcomeFailed
}

func (v *vCenter) login(ctx context.Context) (_ *vim25.Client, until time.Time, _ error) {
	client, err := vim25.NewClient(ctx, v.soap)
	if err != nil {
		return nil, until, v.explain(err)
	}
	content := client.ServiceContent
	if content.SessionManager == nil || content.ViewManager == nil || !client.IsVC() {
		// An ESXi host alone cannot say that a VM has not moved to another.
		return nil, until, v.problem("it is no vCenter")
	}
	_, err = methods.Login(ctx, client, &types.Login{This: *content.SessionManager, UserName: v.user, Password: v.password})
	if fault.Is(err, &types.InvalidLogin{}) {
		return nil, v.env.Now().Add(connect.PasswordPause), v.loginRefused()
	}
	if err != nil {
		return nil, until, v.explain(err)
	}
	if cookie := v.soap.SessionCookie(); cookie != nil {
		v.env.Conceal(cookie.Value)
	}
	// A session has no fixed end. It is used until vCenter refuses it.
	never := v.env.Now().AddDate(100, 0, 0)
	return client, never, nil
}

func (v *vCenter) loginRefused() error {
	if v.passwordCutShort {
		return v.problem("the login was refused, and in vsphere.conf a # or ; starts a comment in the middle of the password; write it in double quotes")
	}
	return v.problem("the user name or the password was refused")
}

// use runs the work in the session, and again in a new session if the old one had ended.
func (v *vCenter) use(ctx context.Context, work func(*vim25.Client) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return v.problem("the source is closed")
	}
	var workErr error
	loginErr := v.session.Use(ctx, func(client *vim25.Client) {
		workErr = work(client)
		if fault.Is(workErr, &types.NotAuthenticated{}) {
			v.session.Refuse()
		}
	})
	if loginErr != nil {
		return loginErr
	}
	if workErr != nil {
		return v.explain(workErr)
	}
	return nil
}

func (v *vCenter) logout(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	client := v.session.Token
	if client != nil && !v.closed {
		// If the logout fails, vCenter ends the session once it has been idle.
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
