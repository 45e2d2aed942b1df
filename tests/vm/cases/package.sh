#!/bin/bash
# The .deb runs the trap recipe, and enables no enforcement.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

examples=/usr/share/doc/sweepsafe/contrib

# Everything that could start or configure sweepsafe.
switches() {
    fingerprint /etc /var/spool/cron /usr/lib/systemd /usr/lib/tmpfiles.d
}

[[ -f $PACKAGE ]] || fail 'there is no package; run make deb'
rm -r /usr/local/bin/sweepsafe /etc/sweepsafe
spawn earlier
before=$(switches)

step 'it installs with no configuration, cron entry, unit or maintainer script'
dpkg --install "$PACKAGE" >/dev/null
expect_equal "$(type -P sweepsafe)" /usr/bin/sweepsafe
expect_equal "$(sweepsafe --version)" "sweepsafe $(dpkg-query --show --showformat "\${Version}" sweepsafe)"
expect_equal "$(switches)" "$before"
expect_equal "$(dpkg-query --control-list sweepsafe)" md5sums
refute test -e /var/lib/sweepsafe
test -f /usr/share/man/man8/sweepsafe.8.gz
test -f /usr/share/man/man5/sweepsafe.conf.5.gz
test -f /usr/share/bash-completion/completions/sweepsafe

step 'with no configuration, even --enforce removes nothing'
capture sweepsafe reap --enforce --only earlier
expect_status 0
expect_output 'no orphans were looked for'
intact earlier

step "with its example configuration, its trap recipe removes a failed suite's leak"
install -D -m 644 "$examples/bunker/sweepsafe.conf" "$CONFIG"
write_script /usr/local/bin/go "source $HARNESS/lib/host.bash" 'spawn leak' 'tenant listed' 'exit 7'
capture "$examples/bunker/root-suite-trap.sh"
expect_status 7
expect_output 'DELETED +leak'
gone leak
intact earlier listed

step 'purging it leaves the configuration and the quarantine, which are not its own'
dpkg --purge sweepsafe >/dev/null
expect_equal "$(find /usr -name 'sweepsafe*')" ''
test -f "$CONFIG"
grep -rqx key-leak /var/lib/sweepsafe/quarantine
