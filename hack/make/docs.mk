.PHONY: generate-docs
generate-docs: ## Generate docs/reference from the CRDs, the commands and the metrics.
	go run -ldflags '-s -w' ./hack/docgen

.PHONY: generate-messages
generate-messages: ## Write anew the file of all messages, which a test holds the product to.
	go test -vet=off -count=1 -run '^TestMessages$$' ./test/scenarios -update
