.PHONY: test-moto
test-moto: ## Check the aws source against moto. Needs moto_server on PATH.
	go test -tags moto -count=1 -run '^TestMoto$$' ./internal/source/aws
