# The goals that test and measure the program. Each suite ends with "N passed, N failed".

export SWEEPSAFE_BIN = $(abspath $(BUILD))/sweepsafe

.PHONY: setup demo check check-bats check-vm bench

setup:
	@tests/setup $(filter-out setup,$(MAKECMDGOALS))

# With -j too, nothing is compiled before the libraries are there.
$(OBJECTS): | $(filter setup,$(MAKECMDGOALS))

demo: all
	@tests/demo/run

check: all
	@$(MAKE) --no-print-directory check-unit
	@$(MAKE) --no-print-directory check-bats

check-bats: all
	tests/run-bats

check-vm: all
	BUILD=$(BUILD) tests/vm/run

bench: all
	tests/bench/run

include tests/unit/unit.mk tests/chaos/chaos.mk tests/lint.mk
