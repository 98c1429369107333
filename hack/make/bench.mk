.PHONY: bench
bench: build ## Measure node-cleanup beside the upstream controller. BENCH_FLAGS=-help lists the options.
	$(GO_BUILD) -ldflags '-s -w' -o $(BIN)/bench-peer ./test/bench/peer
	NODE_CLEANUP_BINARY=$(BIN)/node-cleanup go run ./test/bench -peer $(BIN)/bench-peer $(BENCH_FLAGS)
