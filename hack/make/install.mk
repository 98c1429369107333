.PHONY: generate-chart
generate-chart: ## Generate the chart's CRDs, values schema, alerts and dashboard from config/.
	go run ./hack/chartgen

.PHONY: test-helm
test-helm: ## Install, upgrade and uninstall the chart. Needs helm on PATH.
	go test -tags helm -count=1 -timeout 30m ./test/install/chart
