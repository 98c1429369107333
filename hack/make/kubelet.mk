KUBELET_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/node-cleanup/kubelet-tools

.PHONY: test-kubelet
test-kubelet: ## Check with real kubelets that a wrong delete heals itself, and the Lease veto, in a sandbox. Needs Linux and root.
	@[ "$$(uname -s) $$(id -u)" = "Linux 0" ] || { echo "test-kubelet needs Linux and root, to make its sandbox" >&2; exit 1; }
	@hack/kubelet-tools.sh "$(KUBELET_TOOLS)"
	@PATH="$(KUBELET_TOOLS):$$PATH" go test -tags kubelet -count=1 -vet=off -timeout 40m -v ./test/kubelet
