package aws

import (
	"context"
	"encoding/pem"
	"errors"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
)

type values = map[string]string

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// signIn builds the source from an environment and a Secret (nil for none), with the double's values in place of <names>.
func signIn(t *testing.T, environment, secret values) (*conformance.Rig, *awsdouble.Double, error) {
	account := target(v1alpha1.AWSSource{})
	account.New = func(env *connect.Env) (infra.Provider, error) {
		if env.Secret.Data == nil {
			env.Secret = nil
		}
		return New(v1alpha1.AWSSource{}, env)
	}
	rig := conformance.NewRig(t, account)
	double := rig.Double.(*awsdouble.Double)
	fill := strings.NewReplacer(
		"<id>", string(double.Secret()["aws_access_key_id"]), "<secret>", string(double.Secret()["aws_secret_access_key"]),
		"<url>", double.URL(), "<token file>", tempFile(t, awsdouble.PodToken), "<stale token file>", tempFile(t, "stale."+awsdouble.PodToken),
	).Replace
	for name, value := range environment {
		t.Setenv(name, fill(value))
	}
	var data map[string][]byte
	if secret != nil {
		data = map[string][]byte{}
	}
	for key, value := range secret {
		data[key] = []byte(fill(value))
	}
	err := rig.Connect(data)
	if calls := rig.Fleet.Calls(); calls != 0 {
		t.Errorf("building the source made %d calls", calls)
	}
	return rig, double, err
}

// irsa names STS by itself, as the SDK's credential chain does not heed AWS_ENDPOINT_URL.
func irsa(tokenFile string) values {
	return values{
		"AWS_ENDPOINT_URL_EC2": "<url>", "AWS_ENDPOINT_URL_STS": "<url>",
		"AWS_REGION": awsdouble.Region, "AWS_ROLE_ARN": awsdouble.PodRole, "AWS_WEB_IDENTITY_TOKEN_FILE": tokenFile,
	}
}

func podIdentity(tokenFile string) values {
	return values{"AWS_ENDPOINT_URL_EC2": "<url>", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "<url>" + awsdouble.PodIdentityPath, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tokenFile}
}

const (
	keyLines  = "aws_access_key_id = <id>\naws_secret_access_key = <secret>\n"
	roleLines = "role_arn = " + awsdouble.ReaderRole + "\nexternal_id = " + awsdouble.ExternalID + "\n"
)

func TestWaysToSignIn(t *testing.T) {
	file := func(content string) values { return values{"credentials": content, "endpoint_url": "<url>"} }
	for name, test := range map[string]struct {
		environment, secret values
		caller              string
		exchanges           int
	}{
		"keys named like the variables": {nil, values{"AWS_ACCESS_KEY_ID": "<id>\n", "AWS_SECRET_ACCESS_KEY": "<secret>\r\n", "AWS_ENDPOINT_URL": "<url>/"}, awsdouble.User, 0},
		"keys in camel case":            {nil, values{"accessKeyID": "<id>", "secretAccessKey": "<secret>", "endpoint": "<url>"}, awsdouble.User, 0},
		"file":                          {nil, file("[other]\naws_access_key_id = x\n[default]\n" + keyLines), awsdouble.User, 0},
		"file with no section":          {nil, file(keyLines), awsdouble.User, 0},
		"file with one named profile":   {nil, file("[profile shop]\n" + keyLines), awsdouble.User, 0},
		"untidy file": {nil, file("\ufeff# made by hand\r\n[Default]\r\n; old\r\n  AWS_Access_Key_ID=\"<id>\" # new\r\naws_secret_access_key = '<secret>'\r\n" +
			"output = json\r\ns3 =\r\n  max_queue_size = 5\r\n"), awsdouble.User, 0},
		"chosen profile":                     {nil, values{"credentials": "[default]\nregion = x\n[Shop]\n" + keyLines, "profile": "Shop", "endpoint": "<url>"}, awsdouble.User, 0},
		"the Secret outranks the pod's role": {irsa("<token file>"), file(keyLines), awsdouble.User, 0},
		"role from a key":                    {nil, file(keyLines + roleLines), awsdouble.ReaderRole, 1},
		"chain of roles": {nil, file("[default]\nsource_profile = hop\n" + roleLines + "[hop]\nsource_profile = key\n" + roleLines + "[key]\n" + keyLines),
			awsdouble.ReaderRole, 2},
		"keys in the environment": {values{"AWS_ACCESS_KEY_ID": "<id>", "AWS_SECRET_ACCESS_KEY": "<secret>", "AWS_ENDPOINT_URL": "<url>", "AWS_DEFAULTS_MODE": "auto"}, nil, awsdouble.User, 0},
		"IRSA":                    {irsa("<token file>"), nil, awsdouble.PodRole, 1},
		"Pod Identity":            {podIdentity("<token file>"), nil, awsdouble.PodRole, 1},
		"role from IRSA":          {irsa("<token file>"), values{"credentials": roleLines + "credential_source = Environment"}, awsdouble.ReaderRole, 2},
		"web identity in the file": {values{"AWS_ENDPOINT_URL": "<url>"}, values{"credentials": "role_arn = " + awsdouble.PodRole + "\nweb_identity_token_file = <token file>"},
			awsdouble.PodRole, 1},
	} {
		t.Run(name, func(t *testing.T) {
			rig, double, err := signIn(t, test.environment, test.secret)
			if err != nil {
				t.Fatal(err)
			}
			observed := 0
			rig.Env.Observe = func(connect.Outcome, time.Duration) { observed++ }
			for range 2 {
				expect(t, rig.Look(launch(rig, 1, ""), rig.Node(machineIn(2, ""))), "Running Absent")
			}
			if got := double.LastCaller(); got != test.caller {
				t.Errorf("called as %s, want %s", got, test.caller)
			}
			if want := 2 + test.exchanges; rig.Fleet.Calls() != want || observed != want {
				t.Errorf("made %d calls, %d through the bounded client; want %d", rig.Fleet.Calls(), observed, want)
			}
		})
	}
}

func TestAPrivateCAIsTrustedWithEveryCredential(t *testing.T) {
	proxy := &httputil.ReverseProxy{}
	front := httptest.NewTLSServer(proxy)
	defer front.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
	ownIdentity := irsa("<token file>")
	ownIdentity["AWS_ENDPOINT_URL_EC2"], ownIdentity["AWS_ENDPOINT_URL_STS"], ownIdentity["AWS_CA_BUNDLE"] = front.URL, front.URL, tempFile(t, ca)
	for name, test := range map[string]struct{ environment, secret values }{
		"the pod's identity":         {ownIdentity, nil},
		"a key, and the bundle":      {values{"AWS_CA_BUNDLE": tempFile(t, ca)}, values{"credentials": keyLines, "endpoint": front.URL}},
		"a key, and the Secret's CA": {nil, values{"credentials": keyLines, "endpoint": front.URL, "ca.crt": ca}},
	} {
		t.Run(name, func(t *testing.T) {
			rig, double, err := signIn(t, test.environment, test.secret)
			if err != nil {
				t.Fatal(err)
			}
			proxy.Rewrite = func(r *httputil.ProxyRequest) {
				r.Out.URL = &url.URL{Scheme: "http", Host: strings.TrimPrefix(double.URL(), "http://"), Path: r.In.URL.Path}
			}
			expect(t, rig.Look(launch(rig, 1, "")), "Running")
		})
	}
}

func TestFailedSignInSaysWhy(t *testing.T) {
	for want, test := range map[string]struct{ environment, secret values }{
		"found no AWS credentials; set secretRef":                         {values{"AWS_ENDPOINT_URL": "<url>", "AWS_EC2_METADATA_DISABLED": "true"}, nil},
		"STS AssumeRoleWithWebIdentity answered 400 InvalidIdentityToken": {irsa("<stale token file>"), nil},
		"the AWS credential source answered 400":                          {podIdentity("<stale token file>"), nil},
		"no such file":                                                    {irsa("<token file>.absent"), nil},
		"STS AssumeRole answered 403 AccessDenied; check the role's trust policy": {
			nil, values{"credentials": keyLines, "role_arn": awsdouble.ReaderRole, "endpoint_url": "<url>"},
		},
	} {
		t.Run(want, func(t *testing.T) {
			rig, _, err := signIn(t, test.environment, test.secret)
			if err != nil {
				t.Fatal(err)
			}
			got := rig.Look(launch(rig, 1, ""))[0]
			if got.Verdict != v1alpha1.VerdictUnknown || !strings.Contains(got.Message, want) || strings.Contains(got.Message, awsdouble.PodToken) || rig.Fleet.Calls() > 1 {
				t.Errorf("got %+v after %d calls", got, rig.Fleet.Calls())
			}
		})
	}
}

var badFiles = values{
	"aws_access_key_id = <id>":                                                 "needs the keys aws_access_key_id and aws_secret_access_key",
	roleLines:                                                                  "or role_arn and credential_source",
	"credential_source = Environment":                                          "or role_arn and credential_source",
	"[default]\nhunter2hunter2":                                                "not an AWS credentials file",
	"[a]\n" + keyLines + "[b]\n" + keyLines:                                    `no profile "default"`,
	"credential_process = /bin/false":                                          "not supported in a Secret",
	roleLines + "source_profile = base":                                        `lacks the source_profile "base"`,
	keyLines + "region = hunter2hunter2":                                       "such as eu-west-1",
	keyLines + "endpoint = hunter2hunter2":                                     "must be a URL",
	roleLines + "credential_source = Environment\nendpoint=<url>":              "cannot name an endpoint",
	roleLines + "web_identity_token_file = <token file>\nsts_endpoint = <url>": "cannot name an endpoint",
	roleLines + "source_profile = a\n[a]\n" + roleLines + "source_profile = default\nregion = x\n": "form a loop",
}

func TestBadSecretIsRefusedWithoutQuotingIt(t *testing.T) {
	for file, want := range badFiles {
		if _, _, err := signIn(t, nil, values{"credentials": file}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestRegionsMustShareAPartition(t *testing.T) {
	rig, _ := newRig(t, v1alpha1.AWSSource{})
	if _, err := New(v1alpha1.AWSSource{Regions: []string{"eu-west-1", "us-gov-west-1"}}, rig.Env); err == nil || !strings.Contains(err.Error(), "partitions") {
		t.Errorf("got %v", err)
	}
}

func FuzzCredentialsFile(f *testing.F) {
	f.Add("[default]\n" + keyLines + roleLines)
	for file := range badFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		s, err := readSecret(&connect.Secret{Data: map[string][]byte{"credentials": []byte(file)}})
		hasKey := s.keyID != "" && s.secretKey != ""
		if err == nil && (hasKey == s.ownIdentity || (s.ownIdentity || s.tokenFile != "") && s.endpoint+s.stsEndpoint != "") {
			t.Errorf("accepted %+v", s)
		}
	})
}

func TestFIPSAndDualStackApplyToAnAccessKey(t *testing.T) {
	for name, test := range map[string]struct {
		environment values
		file, want  string
	}{
		"neither":                 {nil, "", "ec2.us-east-1.amazonaws.com:443"},
		"FIPS in the file":        {nil, "use_fips_endpoint = true", "ec2-fips.us-east-1.amazonaws.com:443"},
		"dual-stack in the file":  {nil, "use_dualstack_endpoint = true", "ec2.us-east-1.api.aws:443"},
		"FIPS in the environment": {values{"AWS_USE_FIPS_ENDPOINT": "true"}, "", "ec2-fips.us-east-1.amazonaws.com:443"},
		"the file wins":           {values{"AWS_USE_FIPS_ENDPOINT": "true"}, "use_fips_endpoint = false", "ec2.us-east-1.amazonaws.com:443"},
		"FIPS for a role":         {nil, roleLines + "use_fips_endpoint = true", "sts-fips.us-east-1.amazonaws.com:443"},
		"an endpoint wins":        {values{"AWS_USE_FIPS_ENDPOINT": "true"}, "endpoint = https://ec2.example", "ec2.example:443"},
		"the operator's endpoint is not sent the key": {values{"AWS_ENDPOINT_URL": "https://ec2.example"}, "", "ec2.us-east-1.amazonaws.com:443"},
	} {
		t.Run(name, func(t *testing.T) {
			rig, _, err := signIn(t, test.environment, values{"credentials": keyLines + test.file, "region": "us-east-1"})
			if err != nil {
				t.Fatal(err)
			}
			// The dialer opens nothing, and its error shows where the call would have gone.
			rig.Env.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
				return nil, errors.New("not dialling " + address)
			}
			if got := rig.Look(launch(rig, 1, "us-east-1a"))[0].Message; !strings.HasSuffix(got, "not dialling "+test.want) {
				t.Errorf("got %q, want a call to %s", got, test.want)
			}
		})
	}
}
