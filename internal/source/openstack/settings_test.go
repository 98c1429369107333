package openstack

import (
	"maps"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
)

// connect uses a Secret with the double's CA and those keys and values, in which {names} stand for the double's own.
func (c cloud) connect(pairs ...string) error {
	ca := string(c.double.Secret()["ca.crt"])
	fill := strings.NewReplacer(
		"{url}", c.double.AuthURL(), "{secret}", c.double.Credentials()[0], "{id}", openstackdouble.CredentialID, "{ca}", ca,
		"{user}", openstackdouble.UserName, "{userID}", openstackdouble.UserID, "{trust}", openstackdouble.TrustID,
		"{project}", openstackdouble.ProjectName, "{projectID}", openstackdouble.ProjectID,
	)
	secret := map[string][]byte{"ca.crt": []byte(ca)}
	for i := 0; i < len(pairs); i += 2 {
		secret[pairs[i]] = []byte(fill.Replace(pairs[i+1]))
	}
	return c.Connect(secret)
}

const (
	global     = "[Global]\nauth-url={url}\n"
	credential = global + "application-credential-id={id}\napplication-credential-secret={secret}\n"
	entry      = "\n    auth:\n      auth_url: {url}/v3/\n      application_credential_id: {id}\n      application_credential_secret: '{secret}'\n"
	decoy      = "clouds:\n  decoy: {auth: {auth_url: 'https://127.0.0.1:1', username: u, password: p}}\n"
)

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	for name, secret := range map[string][]string{
		"untidy cloud.conf": {"cloud.conf", "\ufeff; ours\r\n[LoadBalancer]\r\nregion=\"open\r\n [ global ] # main\r\nAuth_URL = \"{url}/v3/\" ; keystone\r\n" +
			"Application-Credential-ID='{id}'\r\napplication-credential-secret = \"{secret}\"\r\ncolour=blue\r\n[Metadata]\r\nregion=other\r\n"},
		"names":                         {"cloud.conf", global + "username={user}\npassword={secret}\ntenant-name={project}\ndomain-name=Default"},
		"names with no domain":          {"cloud.conf", global + "username={user}\npassword={secret}\ntenant-name={project}"},
		"both ids and names":            {"cloud.conf", global + "username=x\nuser-id={userID}\npassword={secret}\ntenant-name=x\ntenant-id={projectID}\ndomain-id=default\ndomain-name=x"},
		"trust":                         {"cloud.conf", global + "user-id={userID}\npassword={secret}\ntrust-id={trust}\ntenant-id=x"},
		"credential by name":            {"cloud.conf", global + "username={user}\napplication-credential-name={user}\napplication-credential-secret={secret}"},
		"credential beside a project":   {"cloud.conf", credential + "tenant-id={projectID}\nusername={user}\npassword=old"},
		"internal endpoint":             {"cloud.conf", credential + "os-endpoint-type=internalURL"},
		"CA under the name of its file": {"cloud.conf", credential + "ca-file=/etc/ssl/corp.pem", "corp.pem", "{ca}", "ca.crt", ""},
		"tls-insecure":                  {"cloud.conf", credential + "tls-insecure", "ca.crt", ""},
		"clouds.yaml and cacert":        {"clouds.yaml", "# ours\nclouds:\n  any:" + entry, "cacert", "{ca}", "ca.crt", ""},
		"verify: false":                 {"clouds.yaml", "clouds:\n  any:" + entry + "    verify: False", "ca.crt", ""},
		"use-clouds":                    {"cloud.conf", "[Global]\nuse-clouds=true\nclouds-file=/etc/openstack/clouds.yaml\ncloud=prod", "clouds.yaml", decoy + "  prod:" + entry},
		"secure.yaml": {
			"clouds.yaml", "Clouds:\n  a:\n    Region_Name: RegionOne\n    identity_api_version: 3\n    auth:\n      auth_url: {url}/v2.0\n      username: {user}\n" +
				"      project_name: {project}\n      user_domain_name: Default\n      project_domain_id: default",
			"secure.yaml", "clouds:\n  a:\n    auth:\n      password: {secret}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, v1alpha1.OpenStackSource{})
			if err := c.connect(secret...); err != nil {
				t.Fatal(err)
			}
			c.expect("Running GoneAbsent", c.node(1), c.node(9))
		})
	}
}

func TestPolicyChoosesAnEntryOfCloudsYAML(t *testing.T) {
	s, err := readSettings(&connect.Secret{Data: map[string][]byte{
		"cloud.conf":  []byte(credential),
		"clouds.yaml": []byte(decoy + "  prod: {auth: {auth_url: 'https://prod.invalid', password: 0123}}"),
	}}, "prod")
	if want := (settings{"auth": "", "authurl": "https://prod.invalid", "password": "0123"}); err != nil || !maps.Equal(s, want) {
		t.Errorf("got %v, %v; want that entry alone", s, err)
	}
}

func TestBadSecretsNameTheCauseAndQuoteNoCredential(t *testing.T) {
	for want, secret := range map[string][]string{
		"cloud.conf or clouds.yaml":   {"token", "{secret}"},
		"no auth-url":                 {"cloud.conf", "password={secret}"},
		"must be a URL":               {"cloud.conf", "[Global]\nauth-url={secret}"},
		"line 3 does not end":         {"cloud.conf", global + "password=\"{secret}\nregion=a"},
		"a user and a password":       {"cloud.conf", global + "password={secret}"},
		"needs its id":                {"cloud.conf", global + "application-credential-secret={secret}"},
		"public, internal or admin":   {"cloud.conf", credential + "os-endpoint-type=private"},
		"needs the key clouds.yaml":   {"cloud.conf", credential + "use-clouds=true\nclouds-file=/etc/passwd"},
		"no PEM certificate":          {"cloud.conf", credential, "ca.crt", "{secret}"},
		"not a valid YAML":            {"clouds.yaml", "clouds: {a: {auth: {password: *{secret}}}}"},
		"no entry under clouds":       {"clouds.yaml", "clouds: {secret}"},
		"of clouds.yaml: decoy, prod": {"clouds.yaml", decoy + "  prod:" + entry},
		"key ca.crt":                  {"cloud.conf", credential + "ca-file=/etc/ssl/certs/ca-certificates.crt", "ca.crt", ""},
		"token is for no project":     {"cloud.conf", global + "user-id={userID}\npassword={secret}"},
		"HTTP 404 from Nova":          {"cloud.conf", credential + "os-endpoint-type=admin"},
	} {
		c := newCloud(t, v1alpha1.OpenStackSource{})
		var message string
		if err := c.connect(secret...); err != nil {
			message = err.Error()
		} else {
			message = c.expect("Unknown", c.node(9))
		}
		mentions(t, message, want)
		if strings.Contains(message, c.double.Credentials()[0][:6]) {
			t.Errorf("%q quotes the credential", message)
		}
	}
}

func TestPasswordsAreReadAsTheControllerManagerReadsThem(t *testing.T) {
	for written, want := range map[string]string{
		`"a#b;c"`:                 `a#b;c`,
		`a#b`:                     `a`,
		`a b  ; "comment`:         `a b`,
		`" a " # comment`:         ` a `,
		`"a\"b\\c\td"`:            "a\"b\\c\td",
		`"ends in \\"`:            `ends in \`,
		`a"#"b`:                   `a#b`,
		`a\"b`:                    `a"b`,
		`'a'`:                     `'a'`,
		"`a":                      "`a",
		`"""a"`:                   `a`,
		`a=b:%(region)s$c`:        `a=b:%(region)s$c`,
		"a\\\nb":                  `ab`,
		`a\b`:                     `a\b`,
		"first\npassword = later": `later`,
	} {
		s, err := parseCloudConf("[Global]\npassword = " + written + "\nregion = r")
		if err != nil || s.get("password") != want || s.get("region") != "r" {
			t.Errorf("%s: got %q, %v; want %q", written, s, err, want)
		}
	}
}

func FuzzCloudConf(f *testing.F) {
	f.Add(credential, `a#b;"c\`)
	f.Add("[Global]\na=\\\n\"\\", " \t\n'")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, file, password string) {
		if _, err := parseCloudConf(file); err != nil && !strings.HasPrefix(err.Error(), "cloud.conf: the value on line ") {
			t.Errorf("got %v", err)
		}
		s, err := parseCloudConf("[Global]\npassword=\"" + quote.Replace(password) + "\" ; comment")
		if err != nil || s.get("password") != password {
			t.Errorf("%q reads back as %q, %v", password, s.get("password"), err)
		}
	})
}
