package proxmox

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// clusterConfig is how to reach one Proxmox cluster.
type clusterConfig struct {
	// region is the cluster's label in providerIDs. It may be empty if there is only one cluster.
	region      string
	url         string
	insecure    bool
	tokenID     string
	tokenSecret string
	username    string
	password    string
}

// readConfig returns the Secret's clusters, or only those of the regions given.
func readConfig(secret *connect.Secret, regions []string) ([]clusterConfig, error) {
	clusters, err := readClusters(secret)
	if err != nil {
		return nil, err
	}
	if err := validateRegions(clusters, regions); err != nil {
		return nil, err
	}
	var chosen []clusterConfig
	for i, cluster := range clusters {
		if len(regions) > 0 && !slices.Contains(regions, cluster.region) {
			continue
		}
		if err := cluster.normalize(); err != nil {
			return nil, fmt.Errorf("cluster %d of the Secret: %w", i+1, err)
		}
		chosen = append(chosen, cluster)
	}
	return chosen, nil
}

// validateRegions checks that the regions tell the clusters apart, and that the Secret has each one that the policy wants.
func validateRegions(clusters []clusterConfig, wanted []string) error {
	var have []string
	for i, cluster := range clusters {
		hasOwnRegion := cluster.region != "" && !slices.Contains(have, cluster.region)
		if len(clusters) > 1 && !hasOwnRegion {
			return fmt.Errorf("cluster %d of the Secret needs a region of its own", i+1)
		}
		have = append(have, cluster.region)
	}
	for _, region := range wanted {
		if !slices.Contains(have, region) {
			return fmt.Errorf("regions: the Secret has no cluster with region %q, only %q", region, text.List(have, 8))
		}
	}
	return nil
}

func readClusters(secret *connect.Secret) ([]clusterConfig, error) {
	if file := secret.Value("config.yaml", "config.yml"); file != "" {
		return parseConfigFile(file, secret)
	}
	value := func(key string) string { return secret.Value("PROXMOX_"+key, key) }
	if value("url") == "" {
		return nil, secret.Missing("the key config.yaml, or the keys url, token and secret")
	}
	return []clusterConfig{{
		region:      value("region"),
		url:         value("url"),
		insecure:    connect.IsTrue(value("insecure")),
		tokenID:     secret.Value("PROXMOX_TOKEN", "token", "token_id"),
		tokenSecret: secret.Value("PROXMOX_SECRET", "secret", "token_secret"),
		username:    value("username"),
		password:    value("password"),
	}}, nil
}

// parseConfigFile reads the cloud controller manager's config.yaml.
func parseConfigFile(file string, secret *connect.Secret) ([]clusterConfig, error) {
	root, err := connect.ParseYAML("config.yaml", file)
	if err != nil {
		return nil, err
	}
	entries := root.List("clusters")
	if len(entries) == 0 {
		return nil, errors.New("config.yaml needs a list named clusters")
	}
	clusters := make([]clusterConfig, len(entries))
	for i, entry := range entries {
		region := entry.Text("region")
		inlineOrFromFile := func(key string) string {
			inline := entry.Text(key)
			filePath := entry.Text(key + "_file")
			if inline != "" || filePath == "" {
				return inline
			}
			// A path only names a key of the Secret: no file of the pod is read.
			if len(entries) == 1 {
				return secret.Value(region+"."+key, path.Base(filePath))
			}
			return secret.Value(region + "." + key)
		}
		clusters[i] = clusterConfig{
			region:      region,
			url:         entry.Text("url"),
			insecure:    connect.IsTrue(entry.Text("insecure")),
			tokenID:     inlineOrFromFile("token_id"),
			tokenSecret: inlineOrFromFile("token_secret"),
			username:    entry.Text("username"),
			password:    entry.Text("password"),
		}
	}
	return clusters, nil
}

// normalize checks the settings, completes the URL, and drops a password that a token makes needless.
func (c *clusterConfig) normalize() error {
	base, err := connect.ParseEndpoint(c.url)
	if err != nil {
		return fmt.Errorf("url: %w", err)
	}
	c.url = strings.TrimSuffix(base, "/api2/json") + "/api2/json"
	if strings.Contains(c.region, "/") {
		return errors.New("a region cannot hold a slash")
	}
	if c.tokenID == "" || c.tokenSecret == "" {
		if c.username == "" || c.password == "" {
			return errors.New("it needs token_id and token_secret (for their _file forms, the keys <region>.token_id and <region>.token_secret), " +
				"or username and password")
		}
		return nil
	}
	if !strings.Contains(c.tokenID, "!") {
		return errors.New("the token's id must look like user@realm!name")
	}
	if strings.ContainsFunc(c.tokenID+c.tokenSecret, unicode.IsControl) {
		return errors.New("the token holds a line break or another control character")
	}
	c.username = ""
	c.password = ""
	return nil
}
