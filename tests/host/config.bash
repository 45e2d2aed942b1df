# shellcheck shell=bash
# The configuration that tests start from.

CONFIG=/etc/sweepsafe/sweepsafe.conf

# configure [CHANGE...]: writes $CONFIG afresh, as the default below with these changes.
#
#   SECTION.KEY=VALUE    sets a key          configure policy.settle=0 probe.timeout=1s
#   SECTION.KEY+=VALUE   adds a line         configure 'scope.key+=/tmp/key-{id}'
#   SECTION.KEY=         drops a key         configure probe.total=
#   SECTION=             drops a section     configure probe= policy.probes=none
#
# SECTION is scope, policy or probe.
configure() {
    local change name entry section text
    local entries=(
        'scope.id = [a-z0-9-]{1,63}'
        'scope.user = bunker-{id}'
        'scope.key = /etc/bunkerd/ssh/{id}'
        'scope.key = /etc/bunkerd/ssh/{id}.pub'
        'scope.rundir = /run/bunker/{id}'
        'probe.command = /usr/local/bin/bunker list --status all'
        'probe.match = ^  ([a-z0-9-]+)\s'
        'probe.total = ^Total: (\d+) agents'
        'probe.empty = ^No agents found\.$'
        'probe.retries = 0'
    )
    for change; do
        [[ $change =~ ^(scope|policy|probe)(=$|\.[a-z_]+\+?=) ]] ||
            fail "configure: cannot read '$change'" || return
        name=${change%%=*}
        for entry in "${!entries[@]}"; do
            if [[ ${entries[entry]} == "$name"[.\ ]* ]]; then unset 'entries[entry]'; fi
        done
        if [[ ${change#*=} ]]; then entries+=("${name%+} = ${change#*=}"); fi
    done
    for section in scope policy 'probe bunkerd'; do
        text=
        for entry in "${entries[@]}"; do
            if [[ $entry == "${section% *}".* ]]; then text+=${entry#*.}$'\n'; fi
        done
        if [[ $text ]]; then printf '[%s]\n%s\n' "$section" "$text"; fi
    done | write_file "$CONFIG"
}

# drop_in NAME: writes stdin to /etc/sweepsafe/conf.d/NAME.conf.
drop_in() {
    write_file "/etc/sweepsafe/conf.d/$1.conf"
}
