VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-dev)
# The image's name, without a tag. The tag is VERSION.
IMAGE ?= node-cleanup
PLATFORMS ?= linux/amd64 linux/arm64

.PHONY: dist
dist: ## Build the binaries, the chart, install.yaml and checksums into dist/. Needs helm and kubectl on PATH.
	VERSION='$(VERSION)' IMAGE='$(IMAGE)' PLATFORMS='$(PLATFORMS)' hack/dist.sh

.PHONY: test-dist
test-dist: dist ## Run dist/, and a build from a clone of HEAD, outside the checkout.
	VERSION='$(VERSION)' IMAGE='$(IMAGE)' PLATFORMS='$(PLATFORMS)' go test -tags helm -count=1 -timeout 30m ./test/install/dist

.PHONY: test-image
test-image: ## Build the Dockerfile for PLATFORMS, and run the image. Needs buildah on PATH, and root.
	go mod download
	PLATFORMS='$(PLATFORMS)' go test -tags image -count=1 -timeout 60m ./test/image

.PHONY: lint-workflows
lint-workflows: ## Check the GitHub workflows. Needs actionlint on PATH.
	actionlint .github/workflows/*.yaml
