.PHONY: test-probe
test-probe: ## Check the probe through a Linux router, in network namespaces of its own. Needs root, ip and nft.
	@[ "$$(uname -s) $$(id -u)" = "Linux 0" ] || { echo "test-probe needs Linux and root, to make its network namespaces" >&2; exit 1; }
	go test -tags probe -count=1 -vet=off -timeout 5m ./test/probe
