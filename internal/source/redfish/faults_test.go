package redfish

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
)

func answering(handler http.HandlerFunc) redfishdouble.Quirks {
	return redfishdouble.Quirks{Handler: handler}
}

func page(body string) redfishdouble.Quirks {
	return answering(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
}

func redirect(to string) redfishdouble.Quirks {
	return answering(http.RedirectHandler(to, http.StatusPermanentRedirect).ServeHTTP)
}

func TestEveryFaultIsNoOpinionWithItsCause(t *testing.T) {
	for fault, cause := range map[doubles.Fault]string{
		doubles.ServerError:  "HTTP 500",
		doubles.Unavailable:  "HTTP 503",
		doubles.HTML404:      "HTTP 404",
		doubles.EmptyObject:  "gives no UUID",
		doubles.Oversized:    "larger than 256 KiB",
		doubles.Unauthorized: "refuses the username or the password",
		doubles.Forbidden:    "needs the role ReadOnly",
		doubles.WrongScope:   "the call failed",
	} {
		t.Run(string(fault), func(t *testing.T) {
			r := newRig(t)
			s := r.silent()
			r.fleet.SetState(s.Number, doubles.Off)
			r.fleet.SetFault(fault)
			first := r.observe(s)
			r.expect(first, existence.StateNoOpinion, cause)
			if again := r.observe(s); again.Detail != first.Detail {
				t.Errorf("the wording changed from %q to %q", first.Detail, again.Detail)
			}
		})
	}
}

func TestAListOfSystemsThatIsNotRedfishIsNamedAsTheCause(t *testing.T) {
	var many []string
	for i := range maxSystems + 1 {
		many = append(many, fmt.Sprintf(`{"@odata.id": "/%d"}`, i))
	}
	for _, test := range []struct {
		quirks redfishdouble.Quirks
		cause  string
	}{
		{page("<html>Log in</html>"), "is not Redfish"},
		{page(`{"status": "ok"}`), "is not Redfish"},
		{page(`{"Members": [{}]}`), "is not Redfish"},
		{page(`{"Members": []}`), "lists no system"},
		{page(`{"Members": [` + strings.Join(many, ",") + `]}`), "more than 64 systems"},
		{page(`{"Members": [], "Members@odata.nextLink": "/redfish/v1/Systems"}`), "more than 64 systems, or pages"},
		{redirect("/redfish/v1/Systems"), "redirects again and again"},
	} {
		r := newRig(t)
		s := r.add()
		r.bmcOf(s).SetQuirks(test.quirks)
		r.start()
		r.expectNoTie(s, test.cause)
	}
}

func TestNoLinkOrRedirectLeadsToAnotherHost(t *testing.T) {
	r := newRig(t)
	s := r.add()
	r.start()
	own, elsewhere := r.bmcOf(s), r.site.Add(s.Number)
	path := redfishdouble.SystemPath(s.Number)
	for _, link := range []string{elsewhere.URL() + path, "//" + elsewhere.Address() + path, "http://" + own.Address() + path} {
		for _, quirks := range []redfishdouble.Quirks{
			redirect(link),
			page(`{"Members": [{"@odata.id": "` + link + `"}]}`),
			page(`{"Members": [], "Members@odata.nextLink": "` + link + `"}`),
		} {
			own.SetQuirks(quirks)
			r.expectNoTie(s, "to another host, which is not followed")
		}
	}
	if got := elsewhere.Traffic(); got.Requests > 0 {
		t.Errorf("the other host got %+v", got)
	}
}

func TestNothingIsSentBeforeTheCertificateIsVerified(t *testing.T) {
	for name, test := range map[string]struct {
		pin, ca bool
		// wrong gives the entry another BMC's fingerprint.
		wrong   bool
		problem string
	}{
		"by the CA":                        {ca: true},
		"by a fingerprint":                 {pin: true},
		"by neither":                       {problem: "signed by no known CA"},
		"a wrong fingerprint":              {pin: true, wrong: true, problem: "another fingerprint"},
		"a wrong fingerprint, with the CA": {pin: true, wrong: true, ca: true, problem: "another fingerprint"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			own := r.bmcOf(r.add())
			pinned := own
			if test.wrong {
				pinned = r.site.Add()
			}
			secret := r.listOf(own.URL())
			if test.pin {
				secret = r.listOf(fmt.Sprintf("{url: %q, fingerprint: %q}", own.URL(), pinned.Fingerprint()))
			}
			if test.ca {
				secret["ca.crt"] = r.site.CA()
			}
			inspection, err := Inspect(t.Context(), r.env(secret))
			if err != nil {
				t.Fatal(err)
			}
			got, trusted := inspection.BMCs[0], test.problem == ""
			if got.Fingerprint != own.Fingerprint() || (got.Problem == nil) != trusted || !strings.Contains(fmt.Sprint(got.Problem), test.problem) {
				t.Errorf("got %+v", got)
			}
			if (own.Traffic().Requests > 0) != trusted || got.Misconfigured == trusted {
				t.Errorf("got %+v after %+v", got, own.Traffic())
			}
		})
	}
}

func TestACertificateForAnotherNameIsRefused(t *testing.T) {
	r := newRig(t)
	s := r.add()
	own := r.bmcOf(s)
	secret := r.listOf("bmc.invalid")
	secret["ca.crt"] = r.site.CA()
	r.source = r.open(secret)
	r.source.env.Dial = dialOnly(own.Address())
	r.expectNoTie(s, "is for another name")
}

func TestARefusedPasswordIsTriedOnceInHalfAnHourByAllWhoHaveIt(t *testing.T) {
	r := newRig(t)
	refusing, other := r.add(), r.add()
	r.start()
	r.tie(refusing, other)
	refusing.node.Health = nodes.Silent
	own := r.bmcOf(refusing)
	own.SetQuirks(answering(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	before := own.Traffic().Requests

	r.expect(r.observe(refusing), existence.StateNoOpinion, "every 30 minutes")
	// An edit of the Secret that leaves the entry alone.
	r.site.Add()
	r.start()
	r.pass(pauseAfterRefusal - time.Minute)
	direct := r.request(refusing, other)
	direct.Direct = true
	got := r.source.Observe(t.Context(), direct)
	r.expect(got[0], existence.StateNoOpinion, "refuses the username or the password")
	r.expect(got[1], existence.StateRunning, "says On")
	r.expectNoTie(refusing, "refuses the username or the password")
	if calls := own.Traffic().Requests - before; calls != 1 {
		t.Errorf("got %d failed logins", calls)
	}

	own.SetQuirks(redfishdouble.Quirks{})
	r.pass(time.Minute)
	r.expect(r.observe(refusing), existence.StateRunning, "says On")
}

func TestANewPasswordIsTriedAtOnce(t *testing.T) {
	r := newRig(t)
	s := r.silent()
	r.site.Rotate()
	r.expect(r.observe(s), existence.StateNoOpinion, "refuses")
	r.start()
	r.expect(r.observe(s), existence.StateRunning, "says On")
}

func TestABMCGetsOneCallAtATimeFromAllPolicies(t *testing.T) {
	r := newRig(t)
	first, second := r.add(), r.add()
	chassis := r.site.Add(first.Number, second.Number)
	r.start()
	r.tie(first, second)
	// Calls that could overlap would do so during this pause.
	r.fleet.SetLatency(10 * time.Millisecond)
	pinned := r.listOf(fmt.Sprintf("{url: %q, fingerprint: %q}", chassis.URL(), chassis.Fingerprint()))
	var policies sync.WaitGroup
	for _, s := range []*source{r.source, r.open(r.site.Secret()), r.open(pinned)} {
		policies.Go(func() {
			r.expect(s.Observe(t.Context(), r.request(first, second))[1], existence.StateRunning, "says On")
			r.expect(s.Identify(t.Context(), existence.IdentifyRequest{Request: r.request(first)})[0].Observation, existence.StateRunning, "says On")
		})
	}
	policies.Wait()
	if got := chassis.Traffic(); got.MostAtOnce != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestABMCThatHangsDelaysNoOther(t *testing.T) {
	r := newRig(t)
	hanging, other := r.add(), r.add()
	r.start()
	r.tie(hanging, other)
	// The first BMC says nothing until the second has been read.
	otherWasRead := make(chan struct{})
	r.bmcOf(other).SetQuirks(redfishdouble.Quirks{EditSystem: func(map[string]any) { close(otherWasRead) }})
	r.bmcOf(hanging).SetQuirks(redfishdouble.Quirks{EditSystem: func(map[string]any) {
		select {
		case <-otherWasRead:
		case <-t.Context().Done():
		}
	}})
	for _, got := range r.source.Observe(t.Context(), r.request(hanging, other)) {
		r.expect(got, existence.StateRunning, "says On")
	}
}

func TestOnlyTheLastCheckWaitsForABMCThatHungBefore(t *testing.T) {
	r := newRig(t)
	s := r.silent()
	release := make(chan struct{})
	r.bmcOf(s).SetQuirks(redfishdouble.Quirks{EditSystem: func(map[string]any) { <-release }})
	r.source.callTimeout = 50 * time.Millisecond
	r.expect(r.observe(s), existence.StateNoOpinion, "does not answer in time")

	// These rounds end although their call cannot.
	r.source.callTimeout = time.Hour
	r.source.briefWait = time.Millisecond
	for range 3 {
		r.expect(r.observe(s), existence.StateNoOpinion, "does not answer in time")
	}

	close(release)
	r.source.briefWait = 0
	direct := r.request(s)
	direct.Direct = true
	r.expect(r.source.Observe(t.Context(), direct)[0], existence.StateRunning, "says On")
	r.expect(r.observe(s), existence.StateRunning, "says On")
}

func TestInspectingRepeatsNoCallOfTheSurvey(t *testing.T) {
	r := newRig(t)
	s := r.add()
	secret := r.site.Secret()
	r.site.Rotate()
	r.source = r.open(secret)
	r.expectNoTie(s, "no BMC has the Node's UUID, and one cannot be read")
	inspection, err := Inspect(t.Context(), r.env(secret))
	if err != nil || !inspection.BMCs[0].Misconfigured || r.bmcOf(s).Traffic().FailedLogins != 1 {
		t.Errorf("got %+v, %v, after %+v", inspection, err, r.bmcOf(s).Traffic())
	}
}
