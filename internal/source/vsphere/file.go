package vsphere

import (
	"cmp"
	"errors"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// parseFile reads vsphere.conf in either of its forms. Each vCenter's section has a server.
func parseFile(content string) (global section, vCenters []section, err error) {
	if iniStart.MatchString(content) {
		return parseINI(content)
	}
	file, err := connect.ParseLenientYAML(configFile, content)
	if err != nil {
		return nil, nil, err
	}
	named := file.Mapping("vcenter")
	hasSettings := len(file.Mapping("global")) > 0 || len(named) > 0
	isOtherFile := content != "" && !hasSettings
	vCentersAreList := len(file.List("vcenter")) > 0
	if isOtherFile || vCentersAreList {
		return nil, nil, errors.New("vsphere.conf needs global, or vcenter with an entry under each vCenter's name")
	}
	for _, name := range named.Keys() {
		own := sectionOf(named.Mapping(name))
		own["server"] = cmp.Or(own["server"], name)
		vCenters = append(vCenters, own)
	}
	return sectionOf(file.Mapping("global")), vCenters, nil
}

func sectionOf(mapping connect.Mapping) section {
	s := section{}
	for _, key := range mapping.Keys() {
		s[connect.FoldKey(key)] = cmp.Or(mapping.Text(key), strings.Join(mapping.Texts(key), ","))
	}
	if mapping.Bool("insecureFlag") {
		s["insecureflag"] = "true"
	}
	return s
}

func parseINI(content string) (global section, vCenters []section, err error) {
	settings, err := connect.ParseGcfg(configFile, content, "global", "virtualcenter")
	global = section{}
	byName := map[string]section{}
	for _, setting := range settings {
		into := global
		if setting.Section == "virtualcenter" {
			if byName[setting.Subsection] == nil {
				byName[setting.Subsection] = section{"server": setting.Subsection}
				vCenters = append(vCenters, byName[setting.Subsection])
			}
			into = byName[setting.Subsection]
		}
		key := connect.FoldKey(setting.Key)
		into[key] = setting.Value
		if key == "password" && setting.CutShort {
			into[cutShort] = key
		}
	}
	return global, vCenters, err
}
