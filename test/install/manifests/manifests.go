// Package manifests reads the objects that kustomize, helm and the manual produce.
package manifests

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// Set holds objects under keys such as "Deployment.apps/node-cleanup".
type Set map[string]*unstructured.Unstructured

// Parse reads YAML documents.
func Parse(t *testing.T, text string) Set {
	t.Helper()
	set := Set{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return set
		}
		testbed.Must(t, err)
		if object.Object == nil {
			continue
		}
		key := object.GroupVersionKind().GroupKind().String() + "/" + object.GetName()
		if set[key] != nil {
			t.Fatalf("%s appears twice", key)
		}
		set[key] = object
	}
}

// Deployment returns the operator's Deployment.
func (s Set) Deployment(t *testing.T) *appsv1.Deployment {
	t.Helper()
	object, deployment := s["Deployment.apps/node-cleanup"], &appsv1.Deployment{}
	if object == nil {
		t.Fatal("there is no Deployment")
	}
	testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, deployment, true))
	return deployment
}

// Kustomize builds config/default with those components, in that namespace unless it is empty.
func Kustomize(t *testing.T, cluster *controlplane.Cluster, namespace string, components ...string) Set {
	t.Helper()
	overlay := "namespace: " + namespace + "\nresources: [../config/default]\ncomponents:\n"
	for _, component := range components {
		overlay += "  - ../config/components/" + component + "\n"
	}
	return Overlay(t, cluster, overlay)
}

// Overlay builds a kustomization whose folder is beside config/.
func Overlay(t *testing.T, cluster *controlplane.Cluster, kustomization string) Set {
	t.Helper()
	output, err := cluster.Kubectl(t.Context(), "", "kustomize", WriteOverlay(t, cluster, kustomization))
	testbed.Must(t, err)
	return Parse(t, output)
}

// WriteOverlay saves a kustomization in a folder beside a copy of config/, and returns that folder.
func WriteOverlay(t *testing.T, cluster *controlplane.Cluster, kustomization string) string {
	t.Helper()
	dir := t.TempDir()
	testbed.Must(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(cluster.Root, "config"))))
	dir = filepath.Join(dir, "deploy")
	testbed.Must(t, os.Mkdir(dir, 0o755))
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o644))
	return dir
}

// Read returns a file's text.
func Read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testbed.Must(t, err)
	return string(content)
}

// Block is YAML in a page of the manual.
type Block struct {
	Page, Text string
}

// A fence may be indented, in a list. A command may hold YAML in a here-document.
var yamlBlock = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```$|<< ?'?EOF'?[^\n]*\n(.*?)^ *EOF$")

// ManualBlocks returns the YAML in README.md and docs/.
func ManualBlocks(t *testing.T, root string) []Block {
	t.Helper()
	checkout := os.DirFS(root)
	var blocks []Block
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := fs.Glob(checkout, pattern)
		testbed.Must(t, err)
		for _, page := range pages {
			for _, match := range yamlBlock.FindAllStringSubmatch(Read(t, root, page), -1) {
				text := strings.ReplaceAll("\n"+match[2]+match[3], "\n"+match[1], "\n")
				blocks = append(blocks, Block{page, text[1:]})
			}
		}
	}
	return blocks
}
