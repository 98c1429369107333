package openstack

import (
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// cutShort is the setting that names a credential which runs straight into a comment. No file can set it.
const cutShort = "#"

// parseCloudConf reads the [Global] section of cloud.conf.
func parseCloudConf(content string) (settings, error) {
	read, err := connect.ParseGcfg("cloud.conf", content, "global")
	global := settings{}
	for _, setting := range read {
		if setting.Key == "" || setting.Subsection != "" {
			continue
		}
		global.set(setting.Key, setting.Value)
		if setting.CutShort && isCredential(setting.Key) {
			global.set(cutShort, setting.Key)
		}
	}
	return global, err
}

func isCredential(key string) bool {
	name := settingName(key)
	return strings.HasSuffix(name, "password") || strings.HasSuffix(name, "secret")
}
