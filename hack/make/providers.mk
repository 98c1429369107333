.PHONY: test-moto
test-moto: ## Check the aws source against moto. Needs moto_server on PATH.
	go test -tags moto -count=1 -run '^TestMoto$$' ./internal/source/aws

.PHONY: test-libvirt
test-libvirt: ## Check the libvirt source against the real daemon. Needs libvirtd on PATH.
	go test -tags libvirt -count=1 ./internal/source/libvirt
	go test -tags libvirt -count=1 -run '^TestLibvirt' ./test/scenarios

.PHONY: test-redfish
test-redfish: ## Check the Redfish double against other people's clients. Needs Debian's redfishtool and python3-sushy.
	go test -tags redfish -count=1 -vet=off ./test/doubles/redfishdouble

OPENSTACK_ROOT ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/node-cleanup/openstack

.PHONY: test-openstack
test-openstack: build ## Run the operator against a real Keystone and Nova, in a sandbox. Needs Debian, root and ip.
	@[ "$$(uname -s) $$(id -u)" = "Linux 0" ] || { echo "test-openstack needs Linux and root, to make its sandbox" >&2; exit 1; }
	@hack/openstack/build.sh "$(OPENSTACK_ROOT)"
	go test -tags openstack -c -o $(BIN)/openstack.test ./test/openstack
	KUBEBUILDER_ASSETS="$$($(MAKE) --silent controlplane)" NODE_CLEANUP_BINARY=$(BIN)/node-cleanup \
		hack/openstack/sandbox.sh "$(OPENSTACK_ROOT)" $(BIN)/openstack.test -test.v -test.timeout 30m
