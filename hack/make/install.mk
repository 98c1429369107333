.PHONY: generate-chart
generate-chart: ## Generate the chart's CRDs, values schema, alerts and dashboard from config/.
	go run ./hack/chartgen

.PHONY: test-helm
test-helm: build ## Install, upgrade and uninstall the chart. Needs helm on PATH.
	NODE_CLEANUP_BINARY=$(BIN)/node-cleanup go test -tags helm -count=1 -vet=off -parallel 3 -timeout 30m ./test/install/chart
