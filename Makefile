# `make` builds build/sweepsafe. tests/tests.mk has the targets that test and measure it.

VERSION := 0.2.0
# Only the command line moves it: on a CI host, $BUILD may name what `clean` must not delete.
BUILD := build
PREFIX ?= /usr/local

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

LIBRARIES := glib-2.0 sqlite3 jansson mount libcap audit
SOURCES := $(sort $(shell find policy probes snapshot sweep -name '*.c'))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(LLHTTP_OBJECTS)

# Expanded when used, so that `make setup all` works on a machine without the libraries.
LIBRARY_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
LIBRARY_LIBS = $(shell pkg-config --libs $(LIBRARIES)) $(LLHTTP_LIBS_$(LLHTTP)) -pthread

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla -Wwrite-strings
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -fstack-protector-strong \
	-fstack-clash-protection -fPIE
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I. $(LIBRARY_CFLAGS) \
	-include policy/base/glib_floor.h
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)

include snapshot/engine/llhttp.mk

.PHONY: all clean

all: $(BUILD)/sweepsafe

$(BUILD)/sweepsafe: $(OBJECTS)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
include install.mk
include tests/tests.mk
