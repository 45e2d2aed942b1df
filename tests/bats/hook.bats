#!/usr/bin/env bats
# The first step of a removal: on_remove, then units and linger. systemctl and loginctl are
# stand-ins here, which shows what they are asked; tests/vm shows what the real ones do.
# shellcheck disable=SC2016,SC2154 # hooks expand their own variables; capture sets stderr

load ../host/removal-bats

# systemd_does [LINE...]: systemd seems to run. Its tools note their words in ./asked, list the
# units in ./units, and run these lines with the verb in $1.
systemd_does() {
    mkdir -p /run/systemd/system /var/lib/systemd/linger
    touch asked units
    write_script /usr/local/bin/systemctl 'while [[ $1 == --?* ]]; do shift; done' "cd $SCRATCH" \
        'echo "$*" >>asked' '[[ $1 != list-units ]] || sed "s/.*/  & loaded active running/" units' \
        "$@" 'exit 0'
    ln -sf systemctl /usr/local/bin/loginctl
}

MANAGER='user@1500.service user-runtime-dir@1500.service'

@test "on_remove runs once, first, with the agent's id, user and uid" {
    on_remove_does 'intact leak' '(($(process_count 1500) == 1))' \
        'echo "$SWEEPSAFE_ID $SWEEPSAFE_USER $SWEEPSAFE_UID" >>"$SCRATCH/calls"'
    leak
    start_as leak
    sweep_removes
    expect_equal "$(<calls)" 'leak bunker-leak 1500'
}

@test "on_remove gets no uid for an agent with no account" {
    on_remove_does 'echo "$SWEEPSAFE_ID [$SWEEPSAFE_UID]" >"$SCRATCH/calls"'
    job_begin ci
    job ci spawn_key leak
    sweep_removes
    expect_equal "$(<calls)" 'leak []'
}

@test "on_remove does not run in a dry run or an audit" {
    on_remove_does 'touch "$SCRATCH/ran"'
    leak
    job_sweep ci
    expect_report 0 leak=WOULD_DELETE
    sweepsafe audit
    expect_absent ran
}

@test "a failing on_remove keeps that agent whole, and the others go" {
    on_remove_does '[[ $SWEEPSAFE_ID != leak || -e $SCRATCH/mended ]] || fail "still has volumes"'
    leak
    job ci spawn other
    pid=$(start_as leak)
    sweep_under
    expect_failure 'on_remove failed.*still has volumes'
    expect_verdicts other=DELETED
    intact leak
    process_alive "$pid"
    touch mended
    sweep_removes
}

@test "a failing on_remove leaves nothing in the journal for another run to finish" {
    on_remove_does '[[ -e $SCRATCH/mended ]]'
    leak
    sweep_under
    expect_failure on_remove
    touch mended
    job_begin second
    job_sweep second --enforce
    expect_report 0 leak=KEPT_SNAPSHOT
    intact leak
}

@test "an on_remove that hangs is killed at the deadline, with what it started" {
    on_remove_does 'sleep infinity &' 'echo $! >"$SCRATCH/child"' wait
    leak
    sweep_under -- --deadline 3s
    expect_failure 'on_remove failed: timed out'
    intact leak
    wait_until process_ended "$(<child)"
}

@test "an on_remove that removes the agent itself is no failure" {
    on_remove_does 'userdel --remove "$SWEEPSAFE_USER"' 'rm -r /etc/bunkerd/ssh/leak /run/bunker/leak'
    leak
    sweep_removes
}

@test "a uid that is freed and handed out during on_remove is left alone" {
    on_remove_does 'userdel "$SWEEPSAFE_USER"' 'tenant heir -- --uid 1500' \
        'start_as heir >"$SCRATCH/pid"' 'mkdir -p /run/user/1500'
    systemd_does
    leak
    sweep_removes
    process_alive "$(<pid)"
    intact heir
    expect_present /run/user/1500
    refute grep 1500 asked
}

@test "an agent that is listed during a slow on_remove keeps its processes" {
    on_remove_does 'register leak' 'sleep 1.1 # an answer is good for a second'
    leak
    pid=$(start_as leak)
    sweep_under
    expect_report 0 leak=KEPT_LIVE
    intact leak
    process_alive "$pid"
}

@test "an emergency stop during on_remove keeps that agent and the next" {
    on_remove_does 'printf "[scope]\nprotect = *\n" | drop_in stop' 'echo >>"$SCRATCH/calls"'
    leak
    job ci spawn other
    pid=$(start_as leak)
    sweep_under
    expect_report 0 leak=KEPT_PROTECTED other=KEPT_PROTECTED
    intact leak other
    process_alive "$pid"
    expect_equal "$(wc -l <calls)" 1
}

@test "an agent whose key is rewritten during on_remove is kept" {
    on_remove_does 'spawn_key leak'
    leak
    pid=$(start_as leak)
    sweep_under
    expect_report 3 leak=KEPT_UNSURE
    intact leak
    process_alive "$pid"
}

@test "without systemd its tools are not called" {
    configure 'scope.unit=agent-{id}.service'
    systemd_does
    rmdir /run/systemd/system
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    restores
    expect_equal "$(<asked)$stderr" ''
}

@test "the units are stopped, and then linger is disabled, before any process is killed" {
    configure 'scope.unit=agent-{id}.service' 'scope.unit+=slice-{uid}.slice'
    systemd_does 'pgrep --uid 1500 >/dev/null || echo processes gone >>asked'
    leak
    start_as leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    expect_equal "$(<asked)" "stop -- agent-leak.service slice-1500.slice $MANAGER
disable-linger -- bunker-leak
reset-failed -- agent-leak.service slice-1500.slice $MANAGER
processes gone"
    restores
    expect_equal "$(grep -E '^(enable|start)' asked)" 'enable-linger -- bunker-leak
start --no-block -- user@1500.service'
}

# Lists the lingering leak as soon as its units are asked to stop, and lets that answer grow old.
wanted_while_stopping() {
    systemd_does "[[ \$1 != stop ]] || { source $HARNESS/lib/host.bash; register leak; sleep 1.1; }" "$@"
    leak
    touch /var/lib/systemd/linger/bunker-leak
}

@test "a user manager that follows one that is still stopping gets a second try" {
    wanted_while_stopping '[[ $1 != show ]] || grep -q ^start asked || echo deactivating' \
        '[[ "$1 $2" != "start --" ]] || exit 1'
    sweep_under
    expect_report 0 leak=KEPT_LIVE
    refute expect_output 'user manager'
    expect_equal "$(grep ^start asked)" 'start -- user@1500.service
start --no-block -- user@1500.service'
}

@test "an undo says if the old user manager outlasts its wait" {
    wanted_while_stopping '[[ $1 != show ]] || echo deactivating' \
        '[[ "$1 $2" != "start --" ]] || exec sleep infinity'
    sweep_under -- --deadline 12s
    expect_report 0 leak=KEPT_LIVE
    expect_output 'its user manager \(user@1500.service is still stopping; its start is queued'
}

@test "an undo starts the user manager though logind hangs" {
    wanted_while_stopping '[[ $1 != enable-linger ]] || exec sleep infinity'
    sweep_under -- --deadline 12s
    expect_report 0 leak=KEPT_LIVE
    expect_output 'but for linger'
    refute expect_output 'user manager'
    grep -x 'start --no-block -- user@1500.service' asked
}

@test "an undo past the deadline still starts the user manager" {
    systemd_does "source $HARNESS/lib/host.bash" '[[ $1 == stop ]] || exit 0' \
        'configure scope.protect=leak' 'kill -STOP "$PPID"; sleep 4; kill -CONT "$PPID"'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_under -- --deadline 4s
    expect_verdicts leak=KEPT_PROTECTED
    refute expect_output 'linger \(|user manager'
    grep -x 'start --no-block -- user@1500.service' asked
}

@test "an agent that is made again during an earlier undo's wait is given nothing of the old one's" {
    systemd_does "source $HARNESS/lib/host.bash" \
        '[[ $1 != stop ]] || { register leak next; sleep 1.1; }' \
        '[[ $* == "enable-linger -- bunker-leak" ]] || exit 0' \
        'userdel --remove bunker-next; useradd --create-home --uid 1600 bunker-next'
    leak
    job ci spawn next -- --uid 1600
    touch /var/lib/systemd/linger/bunker-{leak,next}
    sweep_under
    expect_report 0 leak=KEPT_LIVE next=KEPT_LIVE
    expect_output 'next may have been made again'
    expect_equal "$(grep -E '^(enable|start)' asked)" 'enable-linger -- bunker-leak
start --no-block -- user@1500.service'
    [[ -d /home/bunker-next ]]
}

@test "a restore starts no user manager for a stranger who has taken the uid meanwhile" {
    systemd_does '[[ $1 != enable-linger ]] || { userdel bunker-leak; useradd --uid 1500 stranger; exit 1; }'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    capture sweepsafe restore leak
    expect_output 'its user manager \(bunker-leak no longer has its uid'
    getent passwd stranger
    refute grep ^start asked
}

@test "a restore starts no user manager for a uid that a stranger has come to share" {
    systemd_does '[[ $1 != enable-linger ]] || useradd --non-unique --uid 1500 stranger'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    capture sweepsafe restore leak
    expect_output 'its user manager \(bunker-leak no longer has its uid'
    refute grep ^start asked
}

@test "a reap that finishes a restore says what did not come back" {
    systemd_does '[[ $1 != enable-linger ]] || kill -KILL "$PPID"'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    capture sweepsafe restore leak
    expect_status 137
    systemd_does '[[ $1 != start ]] || exit 1'
    reap --enforce
    expect_output 'finished the restore of leak.*not restored for leak: its user manager'
}

@test "a restore starts the user manager of its new uid, and says if it cannot" {
    systemd_does '[[ $1 != start ]] || { echo "no bus" >&2; exit 1; }'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    useradd --uid 1500 stranger
    capture sweepsafe restore leak --new-uid
    expect_status 0
    expect_output 'its user manager \(systemctl start.*no bus'
    expect_equal "$(grep ^start asked)" "start --no-block -- user@$(uid_of leak).service"
    refute test "$(uid_of leak)" = 1500
}

@test "a unit's glob reaches no other agent's unit" {
    configure 'scope.unit=agent-{id}*.service'
    systemd_does
    tenant leak-2
    printf '%s.service\n' agent-leak{,-db,-2,-2-db} agent-neighbour sshd >units
    leak
    sweep_removes
    expect_equal "$(grep ^stop asked)" "stop -- agent-leak.service agent-leak-db.service $MANAGER"
}

@test "an id that looks like a glob matches only itself" {
    configure 'scope.id=[a-z*]+' 'scope.unit=agent-{id}.service'
    systemd_does
    printf '%s.service\n' 'agent-s*' agent-service-of-the-host >units
    job_begin ci
    job ci spawn_key 's*'
    sweep_under
    expect_report 0 's*=DELETED'
    expect_equal "$(grep ^stop asked)" 'stop -- agent-s*.service'
}

@test "a unit that is not loaded is no failure" {
    systemd_does 'exit 5'
    leak
    sweep_removes
}

@test "units that cannot be listed or stopped keep the files and the account" {
    configure 'scope.unit=agent-{id}-*.service'
    leak
    for verb in list-units stop; do
        systemd_does "[[ \$1 != $verb ]] || { echo 'no bus' >&2; exit 1; }"
        sweep_under
        expect_failure "systemctl $verb .*no bus"
        intact leak
    done
}

@test "a logind that hangs does not keep the agent or its linger file" {
    systemd_does '[[ $1 != disable-linger ]] || exec sleep infinity'
    leak
    touch /var/lib/systemd/linger/bunker-leak
    sweep_removes
    expect_absent /var/lib/systemd/linger/bunker-leak
}

@test "a unit that is slow to stop is killed, stopped again, and what it restarted is killed too" {
    systemd_does "source $HARNESS/lib/host.bash" '[[ $1 == stop ]] || exit 0' \
        '(($(process_count 1500) == 0)) || exec sleep infinity' 'start_as leak'
    leak
    start_as leak
    userdel_does real
    sweep_removes
    expect_equal "$(cut -d ' ' -f 1 asked | xargs)" 'stop stop reset-failed'
    expect_equal "$(process_count 1500) $(userdel_calls)" '0 1'
}
