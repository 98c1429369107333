# One set of build flags, so that every target shares one build cache.
export CGO_ENABLED ?= 0
export GOFLAGS += -trimpath

BIN := $(CURDIR)/bin

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets.
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-18s %s\n", $$1, $$2}'

.PHONY: build
build: ## Build bin/node-cleanup.
	@echo "Building node-cleanup (about 10 minutes on two cores the first time)"
	go build -ldflags '-s -w' -o $(BIN)/node-cleanup .

$(BIN)/controller-gen: hack/tools/go.sum
	cd hack/tools && go build -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

.PHONY: generate-api
generate-api: $(BIN)/controller-gen ## Generate the deep copies and the CRDs.
	$(BIN)/controller-gen object crd paths=./api/... output:crd:artifacts:config=config/crd/bases

include $(wildcard hack/make/*.mk)
