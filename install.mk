# Installing and packaging. Neither puts a configuration, cron entry or timer where it would act.

BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/sweepsafe
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

MAN_PAGES := sweepsafe.8 sweepsafe.conf.5
# They keep their paths, so that the links between them hold.
DOCUMENTS = README.md CHANGELOG.md $(sort $(shell find docs contrib -type f -not -path 'docs/man/*' \
	-not -path 'contrib/completion/*'))
DEB_SOURCES := Makefile install.mk README.md CHANGELOG.md $(wildcard .ci) contrib debian docs policy probes \
	snapshot sweep tests
DEB_TREE := $(BUILD)/deb/sweepsafe-$(VERSION)

.PHONY: man install uninstall deb check-deb

man: $(MAN_PAGES:%=$(BUILD)/man/%)

$(BUILD)/man/%: docs/man/%.scd | $(filter setup,$(MAKECMDGOALS))
	@command -v scdoc >/dev/null || \
		{ echo 'The man pages need scdoc; run `sudo make setup install`.' >&2; exit 1; }
	@mkdir -p $(@D)
	scdoc <$< >$@

install: all man
	install -D -m 755 $(BUILD)/sweepsafe "$(DESTDIR)$(BINDIR)/sweepsafe"
	install -D -m 644 $(BUILD)/man/sweepsafe.8 "$(DESTDIR)$(MANDIR)/man8/sweepsafe.8"
	install -D -m 644 $(BUILD)/man/sweepsafe.conf.5 "$(DESTDIR)$(MANDIR)/man5/sweepsafe.conf.5"
	install -D -m 644 contrib/completion/sweepsafe.bash "$(DESTDIR)$(COMPLETIONDIR)/sweepsafe"
	@echo 'install README.md, docs and contrib in "$(DESTDIR)$(DOCDIR)"'
	@for file in $(DOCUMENTS); do \
		if [ -x $$file ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; \
	done

# The configuration and the state, with its quarantine, are the operator's and stay.
uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/sweepsafe" "$(DESTDIR)$(COMPLETIONDIR)/sweepsafe"
	rm -f "$(DESTDIR)$(MANDIR)/man8/sweepsafe.8" "$(DESTDIR)$(MANDIR)/man5/sweepsafe.conf.5"
	@echo 'remove README.md, docs and contrib from "$(DESTDIR)$(DOCDIR)"'
	@[ ! -d "$(DESTDIR)$(DOCDIR)" ] || { cd "$(DESTDIR)$(DOCDIR)" && rm -f $(DOCUMENTS) && \
		find "$$PWD" -type d -empty -delete; }

# Leaves the packages in $(BUILD)/deb. The empty environment keeps this make's variables from the
# one that debian/rules starts.
deb: | $(filter setup,$(MAKECMDGOALS))
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)
	cp -r $(DEB_SOURCES) $(DEB_TREE)
	cd $(DEB_TREE) && env -i PATH="$$PATH" dpkg-buildpackage --no-sign
	rm -rf $(DEB_TREE)

check-deb: deb
	lintian --display-info --pedantic --fail-on error,warning,info,pedantic \
		$(BUILD)/deb/sweepsafe_$(VERSION)_*.changes

check-vm: check-deb
