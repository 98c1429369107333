.PHONY: generate-docs
generate-docs: ## Generate docs/reference from the CRDs, the commands and the metrics.
	go run -ldflags '-s -w' ./hack/docgen
