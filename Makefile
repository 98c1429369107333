# One set of build flags, so that every target shares one build cache.
export CGO_ENABLED ?= 0
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false
# The compiler is faster with fewer collections. This is not exported, as it would reach what the tests and the benchmark run.
GO_BUILD := GOGC=400 GOMEMLIMIT=2GiB go build

BIN := $(CURDIR)/bin
GENERATED := api config/crd charts docs/reference go.mod go.sum

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets.
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build bin/node-cleanup.
	@echo "Building node-cleanup (about 4 minutes on two cores the first time)"
	$(GO_BUILD) -ldflags '-s -w' -o $(BIN)/node-cleanup .

.PHONY: controlplane
controlplane: ## Build etcd and Kubernetes for the tests, and print where they are.
	@go run ./test/controlplane/locate

# These suites crowd many timed cases onto one API server, so they run before the others can starve it.
CROWDED_SUITES := ./test/e2e ./test/claims ./test/cli
# These start a cluster for each case and mostly wait, so they go first and the unit tests run beside them.
SLOW_SUITES := ./test/disaster ./test/install

# The suites run the built binary, which Go's test cache cannot see, so nothing is cached.
.PHONY: test
test: build controlplane ## Run the unit and end-to-end tests.
	NODE_CLEANUP_BINARY=$(BIN)/node-cleanup go test -count=1 -vet=off -p 3 -timeout 20m $(CROWDED_SUITES)
	NODE_CLEANUP_BINARY=$(BIN)/node-cleanup go test -count=1 -vet=off -p 3 -timeout 20m $(SLOW_SUITES) \
		$$(go list ./... | grep -v $(patsubst ./%,-e '/%$$',$(CROWDED_SUITES)))

# The CRDs need 1.32, for their field selectors.
OLDEST_KUBERNETES := 1.32
OLDEST_ASSETS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/node-cleanup/kubernetes-$(OLDEST_KUBERNETES)

$(OLDEST_ASSETS)/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(OLDEST_ASSETS) --channel conda-forge \
		kubernetes-server=$(OLDEST_KUBERNETES) kubernetes-client=$(OLDEST_KUBERNETES) etcd

.PHONY: test-oldest
test-oldest: build $(OLDEST_ASSETS)/bin/kube-apiserver ## Run the end-to-end tests on the oldest supported Kubernetes. Needs micromamba on PATH.
	KUBEBUILDER_ASSETS=$(OLDEST_ASSETS)/bin NODE_CLEANUP_BINARY=$(BIN)/node-cleanup go test -count=1 -vet=off -timeout 20m ./test/e2e ./test/claims

# The race detector needs a build of its own, which these packages keep small: they link no SDK.
.PHONY: test-race-core
test-race-core: ## Run the core's tests with the race detector, and hold its coverage to 90%. Needs a C compiler.
	CGO_ENABLED=1 go test -race -count=1 -vet=off ./internal/lifecycle ./internal/existence/... ./internal/engine/...
	@# The tests of trust drive the two packages under it, too.
	@{ go test -cover -vet=off ./internal/lifecycle ./internal/existence ./internal/existence/match; \
		go test -coverpkg=./internal/existence/trust/... -vet=off ./internal/existence/trust | sed 's/ in .*//'; } | \
		awk '{ print } !/^ok/ || $$(NF-2) + 0 < 90 { low = 1 } END { exit low }' || { echo "A package has under 90% coverage."; exit 1; }

.PHONY: test-race
test-race: controlplane ## Run the cluster suites with the race detector in the operator. Needs a C compiler.
	CGO_ENABLED=1 go build -race -o $(BIN)/node-cleanup-race .
	CGO_ENABLED=1 NODE_CLEANUP_BINARY=$(BIN)/node-cleanup-race go test -race -count=1 -vet=off -p 1 -timeout 30m ./test/disaster ./test/e2e ./test/claims

.PHONY: lint
lint: ## Run go vet and golangci-lint, which must be on PATH, on all code.
	go vet ./...
	@# Its cache holds paths, so one that is shared with another checkout defeats the exclusions.
	GOLANGCI_LINT_CACHE=$(BIN)/lint-cache golangci-lint run

$(BIN)/controller-gen: hack/tools/go.sum
	cd hack/tools && go build -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

.PHONY: generate-api
generate-api: $(BIN)/controller-gen ## Generate the deep copies and the CRDs.
	$(BIN)/controller-gen object crd paths=./api/... output:crd:artifacts:config=config/crd/bases
	go run ./hack/crdbounds

.PHONY: generate
generate: ## Generate everything, and tidy go.mod.
	$(MAKE) --no-print-directory generate-api
	$(MAKE) --no-print-directory generate-chart generate-docs
	go mod tidy

.PHONY: verify
verify: generate ## Fail if a generated file differs from the committed one.
	@drift=$$(git status --porcelain -- $(GENERATED)) && [ -z "$$drift" ] || \
		{ echo "Generated files differ from the commit. Run make generate, and commit:"; echo "$$drift"; exit 1; }

include $(wildcard hack/make/*.mk)
