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
	configFile   = "vsphere.conf"
	mostVCenters = 16
	// cutShort is the setting which says that a password runs straight into a comment. No file can set it.
	cutShort = "#"
)

var (
	hostName   = regexp.MustCompile(`^[a-z0-9]([-_.a-z0-9]*[a-z0-9])?$`)
	thumbprint = regexp.MustCompile(`^([0-9A-F]{40}|[0-9A-F]{64})$`)
	// iniStart matches a file whose first line, comments aside, is a section's header.
	iniStart = regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[`)
)

// config is how to reach one vCenter.
type config struct {
	server, port, user, password string
	datacenters                  []string
	ca, thumbprint               string
	insecure, passwordCutShort   bool
}

// section holds the settings of one vCenter, or the global ones, under folded keys.
type section map[string]string

func readConfig(secret *connect.Secret) ([]config, error) {
	global, sections, err := parseFile(secret.Value(configFile, "csi-vsphere.conf", "cloud.conf"))
	if err != nil {
		return nil, err
	}
	logins := loginsIn(secret)
	if server := global["server"]; server != "" && !slices.ContainsFunc(sections, func(s section) bool { return strings.EqualFold(s["server"], server) }) {
		sections = append(sections, section{"server": server})
	}
	if len(sections) == 0 {
		// The controller keeps its file in a ConfigMap, so its Secret alone has to do.
		for _, server := range slices.Sorted(maps.Keys(logins)) {
			sections = append(sections, section{"server": server})
		}
	}
	if url := secret.Value("GOVC_URL"); len(sections) == 0 && url != "" {
		parsed, err := soap.ParseURL(url)
		if err != nil {
			return nil, errors.New("GOVC_URL is not a host name or a URL")
		}
		password, _ := parsed.User.Password()
		sections = []section{{
			"server": parsed.Hostname(), "port": parsed.Port(), "insecureflag": secret.Value("GOVC_INSECURE"),
			"user": cmp.Or(secret.Value("GOVC_USERNAME"), parsed.User.Username()), "password": cmp.Or(secret.Value("GOVC_PASSWORD"), password),
		}}
	}
	switch {
	case len(sections) == 0:
		return nil, secret.Missing("the key vsphere.conf with a vCenter in it, or the keys <server>.username and <server>.password")
	case len(sections) > mostVCenters:
		return nil, fmt.Errorf("the Secret names more than %d vCenters", mostVCenters)
	}
	configs := make([]config, len(sections))
	for i, own := range sections {
		if configs[i], err = newConfig(secret, logins[strings.ToLower(own["server"])], own, global); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

// newConfig takes each setting from the first of the layers that has it.
func newConfig(secret *connect.Secret, layers ...section) (config, error) {
	layerOf := func(key string) section {
		return layers[max(0, slices.IndexFunc(layers, func(s section) bool { return s[key] != "" }))]
	}
	get := func(key string) string { return layerOf(key)[key] }
	caFile := get("cafile")
	c := config{
		server: strings.Trim(strings.ToLower(get("server")), "[]"), port: cmp.Or(get("port"), "443"), user: get("user"), password: get("password"),
		ca: secret.CA(caFile[strings.LastIndexAny(caFile, `/\`)+1:]), thumbprint: plainThumbprint(get("thumbprint")),
		insecure: connect.IsTrue(get("insecureflag")), passwordCutShort: layerOf("password")[cutShort] != "",
	}
	for name := range strings.SplitSeq(get("datacenters"), ",") {
		if name = strings.TrimSpace(name); name != "" {
			c.datacenters = append(c.datacenters, name)
		}
	}
	switch port, err := strconv.ParseUint(c.port, 10, 16); {
	case !hostName.MatchString(c.server) && net.ParseIP(c.server) == nil:
		return c, errors.New("each vCenter's server must be a host name or an address alone, with no scheme, port or path")
	case err != nil || port == 0:
		return c, fmt.Errorf("the port of the vCenter %s must be a number from 1 to 65535", c.server)
	case c.thumbprint != "" && !thumbprint.MatchString(c.thumbprint):
		return c, fmt.Errorf("the thumbprint of the vCenter %s must be a SHA-1 or SHA-256 digest in hex", c.server)
	case c.user == "" || c.password == "":
		return c, secret.Missing(fmt.Sprintf("the keys %s.username and %[1]s.password, or a user and a password in vsphere.conf (a session manager is not supported)", c.server))
	}
	return c, nil
}

func plainThumbprint(written string) string {
	return strings.ToUpper(strings.NewReplacer(":", "", " ", "").Replace(written))
}

// loginsIn reads the controller's Secret, by server. Its second form is for an IPv6 address, which no key can hold.
func loginsIn(secret *connect.Secret) map[string]section {
	logins := map[string]section{}
	if secret == nil {
		return logins
	}
	for written := range secret.Data {
		key := strings.ToLower(written)
		if server, ok := strings.CutSuffix(key, ".username"); ok {
			logins[server] = section{"user": secret.Value(written), "password": secret.Value(server + ".password")}
		} else if suffix, ok := strings.CutPrefix(key, "server_"); ok {
			logins[strings.ToLower(secret.Value(written))] = section{"user": secret.Value("username_" + suffix), "password": secret.Value("password_" + suffix)}
		}
	}
	return logins
}
