# shellcheck shell=bash
# Gives agents what only systemd can, and checks what is left of it. case.bash loads this.

# use_bunker_configuration: contrib's configuration takes the place of the default one.
use_bunker_configuration() {
    write_file "$CONFIG" <"$CHECKOUT/contrib/bunker/sweepsafe.conf"
}

# start_unit ID UNIT [COMMAND...]: runs a daemon as the agent, in a unit that always restarts it.
start_unit() {
    local user=bunker-$1 unit=$2
    shift 2
    (($#)) || set -- sleep infinity
    systemd-run --quiet --unit "$unit" --uid "$user" --service-type exec \
        --property Restart=always --property RestartSec=0 --property StartLimitIntervalSec=0 "$@"
}

# linger ID: turns linger on, and has the user manager run a daemon that it always restarts.
linger() {
    local uid
    uid=$(uid_of "$1")
    loginctl enable-linger "bunker-$1"
    wait_until systemctl is-active --quiet "user@$uid"
    as_user "bunker-$1" env XDG_RUNTIME_DIR="/run/user/$uid" \
        systemd-run --user --quiet --service-type exec --property Restart=always sleep infinity
}

# processes_of ID: prints their pids. The same list later means that none was restarted.
processes_of() {
    pgrep --uid "$(uid_of "$1")" | xargs
}

# units_matching GLOB...: prints the units that systemd has loaded, failed ones too.
units_matching() {
    systemctl list-units --all --plain --no-legend -- "$@" | cut -d' ' -f1 | xargs
}

no_units() {
    expect_equal "$(units_matching "$@")" ''
}

# expect_lingering ID
expect_lingering() {
    local uid
    uid=$(uid_of "$1")
    [[ -e /var/lib/systemd/linger/bunker-$1 ]] || fail "$1 has no linger file"
    systemctl is-active --quiet "user@$uid" || fail "$1 has no user manager"
    mountpoint --quiet "/run/user/$uid" || fail "$1 has no /run/user/$uid"
}

# expect_no_trace ID UID: the agent is gone, with all that systemd kept for it.
expect_no_trace() {
    gone "$1"
    expect_equal "$(process_count "$2")" 0
    refute test -e "/var/lib/systemd/linger/bunker-$1"
    refute test -e "/run/user/$2"
    no_units "user@$2.service" "user-runtime-dir@$2.service" "bunker-docker-$1.service"
}

# logind_forgot UID: logind holds no user or session for it, which the uid's next owner would get.
logind_forgot() {
    local users
    users=$(loginctl list-users --no-legend) && refute grep -qE "^ *$1 " <<<"$users"
}
