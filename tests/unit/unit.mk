# `make check-unit` runs the unit tests twice: as built, and under ASan and UBSan.
# CK_RUN_SUITE=NAME picks one suite.

UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_SUBJECTS := $(filter policy/% probes/% snapshot/% sweep/report/%,$(SOURCES)) \
	$(addprefix sweep/remove/,account_files.c erase.c rows.c)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(UNIT_SOURCES) $(UNIT_SUBJECTS))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: check-unit unit-sanitized

check-unit: $(BUILD)/unit-tests unit-sanitized
	@tests/unit/run $(BUILD)/unit-tests $(BUILD)/sanitized/unit-tests

# Fortified calls would bypass ASan's own checks.
unit-sanitized: | $(filter setup,$(MAKECMDGOALS))
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized HARDENING='-U_FORTIFY_SOURCE -fPIE' \
		CFLAGS='-O1 -g $(SANITIZERS)' $(BUILD)/sanitized/unit-tests

$(BUILD)/unit-tests: $(UNIT_OBJECTS)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) $(shell pkg-config --libs check)

$(UNIT_OBJECTS): | $(filter setup,$(MAKECMDGOALS))

-include $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
include tests/fuzz/fuzz.mk
