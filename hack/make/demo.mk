.PHONY: demo
demo: $(BIN)/demo ## Watch the operator at work on a throw-away local cluster.
	@exec $(BIN)/demo

.PHONY: demo-shell
demo-shell: $(BIN)/demo ## Keep that cluster up, to break its machines and try kubectl yourself.
	@exec $(BIN)/demo -shell

# An interrupted go build leaves its work folder behind.
.PHONY: $(BIN)/demo
$(BIN)/demo:
	@echo "Building the demo (a few minutes the first time)"
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && trap 'exit 130' INT TERM HUP && \
		GOTMPDIR=$$work $(GO_BUILD) -ldflags '-s -w' -o $@ ./test/demo
