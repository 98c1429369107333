.PHONY: test-alerts
test-alerts: ## Test the alert rules, and the dashboard's queries. Needs promtool on PATH.
	go test -tags promtool -count=1 ./test/monitoring
