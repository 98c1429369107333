SEED ?= 1
LIFETIMES ?= 1000000

.PHONY: sim
sim: ## Simulate 1,000,000 Node lifetimes. SEED=n LIFETIMES=1 replays one seed.
	go test ./test/sim -v -count=1 -timeout 0 -run '^TestInvariantsHold$$' -seed=$(SEED) -lifetimes=$(LIFETIMES)

.PHONY: sim-failover
sim-failover: ## The same, with Failover and the fast track turned on.
	$(MAKE) --no-print-directory sim SEED=1000000001

.PHONY: sim-rare
sim-rare: ## The same, with rare faults too: other projects, slow failures and a wrong clock in the control plane.
	$(MAKE) --no-print-directory sim SEED=2000000001

.PHONY: sim-teeth
sim-teeth: ## Check that the simulation fails when a safeguard is cut out of the source.
	go test ./test/sim -v -count=1 -timeout 30m -tags teeth -run '^TestRemovingARule'
