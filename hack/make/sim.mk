SEED ?= 1
LIFETIMES ?= 1000000

.PHONY: sim
sim: ## Simulate 1,000,000 Node lifetimes. SEED=n LIFETIMES=1 replays one seed.
	go test ./test/sim -v -count=1 -timeout 0 -run '^TestInvariantsHold$$' -seed=$(SEED) -lifetimes=$(LIFETIMES)

.PHONY: sim-failover
sim-failover: ## The same, with Failover and the fast track turned on.
	$(MAKE) --no-print-directory sim SEED=1000000001

.PHONY: sim-rare
sim-rare: ## The same, with rare faults too: other projects, slow failures, a wrong clock in the control plane and restores that go wrong.
	$(MAKE) --no-print-directory sim SEED=2000000001

.PHONY: sim-claims
sim-claims: ## The same, with StatefulSets on local volumes in every cluster, and faults crowded around the deletion of their claims.
	$(MAKE) --no-print-directory sim SEED=20000000001

TRACE_FILE ?= $(BIN)/sim-trace.txt
TRACE_SEEDS ?= 500
TRACE_SEED ?= 0

.PHONY: sim-trace
sim-trace: ## Write a digest of each seed's writes and calls to TRACE_FILE. TRACE_SEED=n writes that seed's whole trace.
	@mkdir -p $(dir $(TRACE_FILE))
	go test ./test/sim -vet=off -count=1 -timeout 0 -run '^TestWriteTrace$$' \
		-trace-file=$(abspath $(TRACE_FILE)) -trace-seeds=$(TRACE_SEEDS) -trace-seed=$(TRACE_SEED)

.PHONY: sim-teeth
sim-teeth: ## Check that the simulation fails when a safeguard is cut out of the source.
	go test ./test/sim -v -vet=off -count=1 -timeout 30m -tags teeth -run '^TestRemovingARule'
