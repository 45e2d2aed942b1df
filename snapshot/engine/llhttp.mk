# Finds llhttp, which reads Docker's HTTP: a library, or else its C source. With neither, or with
# LLHTTP=none, the program is built without Docker support.

LLHTTP_SOURCE ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp

# Expanded when used, so that `make setup all` finds what it has just installed.
LLHTTP = $(shell if pkg-config --exists libllhttp; then echo library; \
	elif test -f $(LLHTTP_SOURCE)/llhttp.c; then echo source; else echo none; fi)

LLHTTP_FLAGS_library = -DHAVE_LLHTTP $(shell pkg-config --cflags libllhttp)
LLHTTP_FLAGS_source = -DHAVE_LLHTTP -isystem $(LLHTTP_INCLUDE)
LLHTTP_LIBS_library = $(shell pkg-config --libs libllhttp)
LLHTTP_OBJECTS := $(addprefix $(BUILD)/llhttp/,api.o http.o llhttp.o)

.PHONY: llhttp-look

# It changes only when the choice does.
$(BUILD)/llhttp/choice: llhttp-look | $(filter setup,$(MAKECMDGOALS))
	@[ "$$(cat $@ 2>/dev/null)" = $(LLHTTP) ] || { mkdir -p $(@D) && echo $(LLHTTP) >$@ && \
		{ [ $(LLHTTP) != none ] || echo 'No llhttp: building without Docker support.' >&2; }; }

$(BUILD)/snapshot/engine/http_parser.o: $(BUILD)/llhttp/choice
$(BUILD)/snapshot/engine/http_parser.o $(BUILD)/lint/snapshot/engine/http_parser.%: \
	SOURCE_FLAGS += $(LLHTTP_FLAGS_$(LLHTTP))

# These are empty unless the source is chosen.
$(LLHTTP_OBJECTS): $(BUILD)/llhttp/%.o: $(BUILD)/llhttp/choice $(wildcard $(LLHTTP_SOURCE)/*.c)
	$(CC) -I$(LLHTTP_INCLUDE) $(CPPFLAGS) $(HARDENING) $(CFLAGS) -w -c -o $@ \
		$(if $(filter source,$(LLHTTP)),$(LLHTTP_SOURCE)/$*.c,-x c /dev/null)
