.PHONY: test-talosctl
test-talosctl: ## Check the Talos double with the real talosctl, which must be on PATH.
	go test -count=1 -tags talosctl ./test/doubles/talosdouble
