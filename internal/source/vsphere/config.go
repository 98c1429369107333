package vsphere

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/vim25/soap"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	configFile  = "vsphere.conf"
	maxVCenters = 16
	// cutShort is the setting which says that a password runs straight into a comment. No file can set it.
	cutShort = "#"
)

// fileKeys are the names under which a Secret may hold the file. The last is that of Rancher's chart.
var fileKeys = []string{configFile, "csi-vsphere.conf", "cloud.conf", "vsphere.yaml"}

var (
	hostName   = regexp.MustCompile(`^[a-z0-9]([-_.a-z0-9]*[a-z0-9])?$`)
	thumbprint = regexp.MustCompile(`^([0-9A-F]{40}|[0-9A-F]{64})$`)
	// iniStart matches a file whose first line, comments aside, is a section's header.
	iniStart = regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[`)
)

// config is how to reach one vCenter.
type config struct {
	server      string
	port        string
	user        string
	password    string
	datacenters []string
	ca          string
	thumbprint  string
	insecure    bool
	// passwordCutShort is true if a comment in vsphere.conf may have swallowed the end of the password.
	passwordCutShort bool
}

// section holds the settings of one vCenter, or the global ones, under folded keys.
type section map[string]string

// layers are the sections that apply to one vCenter. Each setting comes from the first that has it.
type layers []section

// sectionWith returns the section that a setting comes from. If none has the setting, that is the first.
func (l layers) sectionWith(key string) section {
	for _, s := range l {
		if s[key] != "" {
			return s
		}
	}
	return l[0]
}

func (l layers) get(key string) string { return l.sectionWith(key)[key] }

// anyIsTrue reads a switch as the cloud controller does, which cannot tell a vCenter's false from a switch that is not set.
func (l layers) anyIsTrue(key string) bool {
	return slices.ContainsFunc(l, func(s section) bool { return connect.IsTrue(s[key]) })
}

func readConfig(secret *connect.Secret) ([]config, error) {
	global, sections, err := parseFile(secret.Value(fileKeys...))
	if err != nil {
		return nil, err
	}
	globalServer := global["server"]
	if globalServer != "" && !hasServer(sections, globalServer) {
		sections = append(sections, section{"server": globalServer})
	}
	logins := loginsIn(secret)
	if len(sections) == 0 {
		// The cloud controller keeps its file in a ConfigMap, so its Secret alone has to do.
		for _, server := range slices.Sorted(maps.Keys(logins)) {
			sections = append(sections, section{"server": server})
		}
	}
	if len(sections) == 0 {
		sections, err = govcSections(secret)
		if err != nil {
			return nil, err
		}
	}
	if len(sections) == 0 {
		return nil, secret.Missing("the key vsphere.conf with a vCenter in it, or the keys <server>.username and <server>.password")
	}
	if len(sections) > maxVCenters {
		return nil, fmt.Errorf("the Secret names more than %d vCenters", maxVCenters)
	}

	configs := make([]config, len(sections))
	for i, own := range sections {
		login := logins[strings.ToLower(own["server"])]
		configs[i] = newConfig(secret, layers{login, own, global})
		if err := configs[i].validate(secret); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

func hasServer(sections []section, server string) bool {
	return slices.ContainsFunc(sections, func(s section) bool { return strings.EqualFold(s["server"], server) })
}

// govcSections returns the vCenter that the Secret gives as govc's environment variables, if it does.
func govcSections(secret *connect.Secret) ([]section, error) {
	url := secret.Value("GOVC_URL")
	if url == "" {
		return nil, nil
	}
	parsed, err := soap.ParseURL(url)
	if err != nil {
		return nil, errors.New("GOVC_URL is not a host name or a URL")
	}
	password, _ := parsed.User.Password()
	return []section{{
		"server":       parsed.Hostname(),
		"port":         parsed.Port(),
		"insecureflag": secret.Value("GOVC_INSECURE"),
		"user":         cmp.Or(secret.Value("GOVC_USERNAME"), parsed.User.Username()),
		"password":     cmp.Or(secret.Value("GOVC_PASSWORD"), password),
	}}, nil
}

// newConfig reads no file of the pod: the last part of the CA's path only names a key of the Secret.
func newConfig(secret *connect.Secret, settings layers) config {
	caPath := settings.get("cafile")
	caKey := caPath[strings.LastIndexAny(caPath, `/\`)+1:]
	c := config{
		server:           strings.Trim(strings.ToLower(settings.get("server")), "[]"),
		port:             cmp.Or(settings.get("port"), "443"),
		user:             settings.get("user"),
		password:         settings.get("password"),
		ca:               secret.CA(caKey),
		thumbprint:       plainThumbprint(settings.get("thumbprint")),
		insecure:         settings.anyIsTrue("insecureflag"),
		passwordCutShort: settings.sectionWith("password")[cutShort] != "",
	}
	for name := range strings.SplitSeq(settings.get("datacenters"), ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			c.datacenters = append(c.datacenters, name)
		}
	}
	return c
}

func (c config) validate(secret *connect.Secret) error {
	if !hostName.MatchString(c.server) && net.ParseIP(c.server) == nil {
		return errors.New("each vCenter's server must be a host name or an address alone, with no scheme, port or path")
	}
	port, err := strconv.ParseUint(c.port, 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("the port of the vCenter %s must be a number from 1 to 65535", c.server)
	}
	if c.thumbprint != "" && !thumbprint.MatchString(c.thumbprint) {
		return fmt.Errorf("the thumbprint of the vCenter %s must be a SHA-1 or SHA-256 digest in hex", c.server)
	}
	if c.user == "" || c.password == "" {
		return secret.Missing(fmt.Sprintf("the keys %s.username and %[1]s.password, or a user and a password in vsphere.conf "+
			"(a session manager is not supported)", c.server))
	}
	return nil
}

func plainThumbprint(written string) string {
	return strings.ToUpper(strings.NewReplacer(":", "", " ", "").Replace(written))
}

// loginsIn reads the cloud controller's Secret, by server. The form server_<n> is for an IPv6 address, which no key can hold.
func loginsIn(secret *connect.Secret) map[string]section {
	logins := map[string]section{}
	if secret == nil {
		return logins
	}
	for written := range secret.Data {
		key := strings.ToLower(written)
		if server, ok := strings.CutSuffix(key, ".username"); ok {
			logins[server] = section{
				"user":     secret.Value(written),
				"password": secret.Value(server + ".password"),
			}
		} else if suffix, ok := strings.CutPrefix(key, "server_"); ok {
			server := strings.ToLower(secret.Value(written))
			logins[server] = section{
				"user":     secret.Value("username_" + suffix),
				"password": secret.Value("password_" + suffix),
			}
		}
	}
	return logins
}
