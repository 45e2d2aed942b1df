# shellcheck shell=bash
# Sets the scene for tests of the decision: what happens in mid-sweep, to the watcher and to the
# clock. Load it after ../host/bats.
# shellcheck disable=SC2016 # probes and jobs expand their own variables

# expect_swept STATUS ID=VERDICT...: the report says so, and the host agrees. An agent that is
# DELETED is gone, and every other has all four parts.
expect_swept() {
    local pair
    expect_report "$@" || return
    for pair in "${@:2}"; do
        if [[ $pair == *=DELETED ]]; then gone "${pair%=*}"; else intact "${pair%=*}"; fi || return
    done
}

# expect_refusal STATUS REGEX: the command said why on stderr, and printed nothing else.
expect_refusal() {
    expect_status "$1" && expect_stderr "$2" && expect_output '^$'
}

# expect_note REGEX: exactly one of the report's notes matches.
expect_note() {
    expect_json --arg note "$1" '[.notes[] | select(test($note))] | length == 1'
}

# expect_run_state RUN live|dead|closed
expect_run_state() {
    expect_equal "$(sweepsafe history --format json |
        jq --raw-output --arg id "$1" '.runs[] | select(.id == $id).state')" "$2"
}

# sweep_of RUN [FLAG...]: captures a JSON sweep that no job started, so that what its probes and
# hooks do is somebody else's work.
sweep_of() {
    capture sweepsafe sweep --run "$1" --format json "${@:2}"
}

# run_named NAME: prints its id, which an enforcing sweep from outside its job has to give.
run_named() {
    sql "SELECT id FROM run WHERE name = '$1' ORDER BY serial DESC LIMIT 1"
}

# job_begin_under NAME WRAPPER...: job_begin, with the snapshot started through a wrapper. It
# leaves the snapshot's warnings in $stderr. $SNAPSHOT_FLAGS is added to its flags.
job_begin_under() {
    job_start "$1" || return
    # shellcheck disable=SC2086 # a list of flags
    capture "${@:2}" sweepsafe snapshot --owner "$(job_pid "$1")" --one-job ${SNAPSHOT_FLAGS:-} 3>&-
    expect_status 0 && job "$1" export SWEEPSAFE_RUN="${output:?}"
}

# tampering CALL HOW COMMAND...: runs COMMAND, and it and its daemons see the system call fail or
# stall. HOW is as for strace's --inject.
tampering() {
    strace -DDD --follow-forks --quiet=all --output /dev/null --trace "$1" --inject "$1:$2" "${@:3}"
}

without_perf() {
    tampering perf_event_open error=EACCES "$@"
}

without_fanotify() {
    setpriv --bounding-set -sys_admin "$@"
}

# watcher_of JOB: prints the pid of its run's watcher.
watcher_of() {
    pgrep --full "^sweepsafe .* --run $(job_run "$1") --state-dir"
}

# watcher_catch_up JOB: returns once the watcher has recorded all that has happened. It takes a
# dry sweep, so `reap` will only close the run.
watcher_catch_up() {
    job_sweep "$1" && expect_status 0
}

# watcher_pause JOB, watcher_resume JOB
watcher_pause() {
    local pid
    pid=$(watcher_of "$1") && kill -STOP "$pid" && wait_until grep -q '^State:.*stop' "/proc/$pid/status"
}

watcher_resume() {
    kill -CONT "$(watcher_of "$1")"
}

# watcher_kill JOB [SIGNAL]
watcher_kill() {
    local pid
    pid=$(watcher_of "$1") && kill -s "${2:-KILL}" "$pid" && wait_until process_ended "$pid"
}

# job_dies NAME: kills the job, and waits for its watcher to record the last writes and end.
job_dies() {
    local watcher
    watcher=$(watcher_of "$1") && job_kill "$1" && wait_until process_ended "$watcher"
}

# job_daemon NAME SCRIPT: the job starts a daemon that runs SCRIPT, with the library loaded, and
# then stays. Prints its pid once SCRIPT is done.
job_daemon() {
    local ready
    ready=$(mktemp --dry-run)
    job "$1" detach bash -ec "source $HARNESS/lib/host.bash; $2; : >$ready; exec sleep infinity" &&
        wait_until -t 50 test -e "$ready"
}

# stop PID: ends a process that the test started.
stop() {
    kill -KILL "$1" && wait_until test ! -e "/proc/$1"
}

# with_pid PID COMMAND...: runs COMMAND as a new process with this pid, which must be free.
with_pid() {
    echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
    ([[ $BASHPID == "$1" ]] && exec "${@:2}") || fail "could not run as process $1: ${*:2}"
}

# sleep_with_pid PID: the same for a process that stays until the test ends.
sleep_with_pid() {
    # Start times are in ticks, and this one must differ from the last holder's.
    sleep 0.02
    echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
    sleep infinity 3>&- &
    expect_equal $! "$1"
}

# during_next_probe SCRIPT: the next probe reads its answer, and then runs SCRIPT before it prints
# it. In a sweep that is after the host was read and before anything is removed.
during_next_probe() {
    bunker_does 'answer=$(table)' \
        "if ((call == $(bunker_calls) + 1)); then (source $HARNESS/lib/host.bash; $1) >&2; fi" \
        'echo "$answer"'
}

# probe_drop_in NAME LINE...: adds a probe that is not retried.
probe_drop_in() {
    printf '%s\n' "[probe $1]" 'retries = 0' "${@:2}" | drop_in "$1"
}

# after MINUTES COMMAND...: runs COMMAND as if the host had been up that much longer. Start times
# shift too, so it takes every run for dead.
after() {
    unshare --time --boottime $(($1 * 60)) "${@:2}"
}

# reap_after MINUTES [FLAG...]: `reap`, that much later.
reap_after() {
    capture after "$1" env -i "$(type -P sweepsafe)" reap --format json "${@:2}"
}

# with_date OFFSET COMMAND...: runs COMMAND as if the date had just been stepped, such as by +30d.
with_date() {
    NO_FAKE_STAT=1 faketime --exclude-monotonic -f "$1" "${@:2}"
}

# new_boot_id [ID]: from now on the host has another boot id, as after a reboot.
new_boot_id() {
    local file
    file=$(mktemp)
    echo "${1:-$(</proc/sys/kernel/random/uuid)}" >"$file"
    chmod 444 "$file"
    mount --bind "$file" /proc/sys/kernel/random/boot_id
}
