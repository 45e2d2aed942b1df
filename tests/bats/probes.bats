#!/usr/bin/env bats
# How probes are run: their shell, environment, limits and retries.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# A run with a leak, beside a tenant. CHANGEs are as for `configure`.
one_leak() {
    configure "$@"
    job_begin ci
    job ci spawn leak
    tenant live
}

sleepers_gone() {
    refute pgrep --full '^sleep 1001' >/dev/null
}

expect_leak_goes() {
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED live=KEPT_LIVE
}

# expect_leak_stays ERROR [FLAG...]
expect_leak_stays() {
    job_sweep ci --enforce "${@:2}"
    expect_swept 3 leak=KEPT_UNSURE
    expect_json --arg error "$1" 'any(.probes[]; .ok == false and (.error | test($error)))'
}

@test "every probe must answer, and each one's list counts" {
    one_leak
    job ci spawn second
    probe_drop_in other 'command = false'
    expect_leak_stays 'status 1'
    probe_drop_in other 'command = echo second'
    expect_leak_goes
    expect_swept 0 second=KEPT_LIVE
    expect_reason second 'listed by other'
}

@test "a failed probe holds a sweep back even when there is no agent" {
    job_begin ci
    bunker_mode down
    job_sweep ci --enforce
    expect_report 3
}

@test "probes run side by side" {
    one_leak
    for pair in one:two two:one; do
        probe_drop_in "${pair%:*}" 'timeout = 20s' \
            "command = cd $SCRATCH; touch ${pair%:*}; until [ -e ${pair#*:} ]; do sleep .02; done; echo x"
    done
    expect_leak_goes
}

@test "neither a pipeline nor a later command hides a failure" {
    one_leak
    probe_drop_in x 'command = no-such-tool | sort' 'empty = ^$'
    expect_leak_stays 'no-such-tool: command not found'
    probe_drop_in x 'command = false; echo other'
    expect_leak_stays 'status 1'
}

@test "a probe has no stdin, and the same environment whoever calls" {
    probe_drop_in x 'env = SERVER=local ; #1' 'env = EMPTY=' \
        "command = { cat; pwd; grep ^Sig[BI] /proc/self/status; env | sort; } >$SCRATCH/seen; echo x"
    reap
    mv seen from-cron
    echo 'exit 1' >profile
    (
        trap '' INT PIPE
        env BASH_ENV="$PWD/profile" HOME=/elsewhere LANG=de_DE SECRET=1 sweepsafe reap <<<typed
    )
    diff from-cron seen
    grep -qx HOME=/root seen
    grep -qx 'SERVER=local ; #1' seen
    grep -qx EMPTY= seen
    read -r directory _ blocked _ ignored < <(head -n 3 seen | xargs)
    # Signals 32 and 33 are the C library's own.
    expect_equal "$directory $((16#$blocked)) $((16#$ignored & ~(3 << 31)))" '/ 0 0'
}

@test "a program in the caller's PATH does not stand in for the probe's" {
    configure 'probe.command=bunker list'
    write_script fake/bunker 'echo "No agents found."'
    write_script fake/bash 'echo "No agents found."'
    tenant live
    PATH=$PWD/fake:$PATH capture sweepsafe reap --enforce --only live --format json
    expect_swept 0 live=KEPT_LIVE
}

@test "user runs a probe with that account's ids, groups and home" {
    useradd --create-home --groups users,mail watcher
    probe_drop_in x 'user = watcher' "command = echo \$(id) \$HOME \$USER >$SCRATCH/seen; echo x"
    one_leak
    expect_leak_goes
    expect_equal "$(<seen)" "$(id watcher) /home/watcher watcher"
}

@test "a probe whose user does not exist fails, and is not run as root" {
    one_leak
    probe_drop_in x 'user = ghost' "command = touch $SCRATCH/ran; echo x"
    expect_leak_stays 'no account named ghost'
    [[ ! -e ran ]]
}

@test "a probe that cannot change to its user fails, and is not run as the caller" {
    useradd --create-home dev
    configure scope.user= scope.key= probe.user=nobody
    capture as_user dev sweepsafe reap --format json
    expect_report 3
    expect_json '.probes[0].error | test("cannot change to its user")'
    expect_equal "$(bunker_calls)" 0
}

@test "at its timeout a probe's whole process group is killed" {
    one_leak
    probe_drop_in x 'timeout = 1s' 'command = trap "" TERM; echo x; sleep 1001 & sleep 1001'
    expect_leak_stays 'timed out'
    wait_until sleepers_gone
}

@test "a probe that never stops printing is cut off" {
    one_leak
    probe_drop_in x 'command = yes other'
    expect_leak_stays '64 MiB'
    probe_drop_in x 'timeout = 500ms' 'command = echo x; yes complaint >&2'
    expect_leak_stays 'timed out.*complaint'
    ((${#output} < 20000))
}

@test "an answer is read to its end, though the probe's shell has exited" {
    one_leak
    job ci spawn late
    probe_drop_in x 'command = echo early; { sleep 1.2; echo late; } &'
    job_sweep ci
    expect_report 0 late=KEPT_LIVE leak=WOULD_DELETE
}

@test "without a total, an answer whose pipe stays open is not whole" {
    one_leak
    probe_drop_in x 'timeout = 1500ms' 'command = echo x; sleep 1001 &'
    expect_leak_stays 'timed out'
}

@test "with a total, a helper that keeps the pipe open is no fault, and is ended" {
    one_leak policy.max_answer_age=1h
    bunker_does table 'sleep 1001 &'
    expect_leak_goes
    wait_until sleepers_gone
}

@test "a probe does not outlive a sweep that is killed" {
    probe_drop_in x 'command = exec sleep 1001'
    pid=$(detach sweepsafe reap)
    wait_until pgrep --full '^sleep 1001'
    stop "$pid"
    wait_until sleepers_gone
}

@test "a flaky probe is asked again" {
    one_leak probe.retries=2
    bunker_does "((call > $(bunker_calls) + 2)) && table"
    expect_leak_goes
}

@test "a probe gets three more tries unless retries says otherwise" {
    configure probe.retries=
    bunker_mode down
    reap
    expect_equal "$status $(bunker_calls)" '3 4'
    configure probe.retries=1
    reap
    expect_equal "$status $(bunker_calls)" '3 6'
}

@test "an id from a try that failed stays listed when the next try omits it" {
    one_leak probe.retries=1
    job ci spawn glimpsed
    bunker_does "((call > $(bunker_calls) + 1)) || exec echo '  glimpsed running'" table
    expect_leak_goes
    expect_swept 0 glimpsed=KEPT_LIVE
}

@test "a snapshot tries each probe once, and only warns if it fails" {
    configure probe.retries=3
    spawn existing
    bunker_mode down
    job_begin_under ci env
    expect_stderr 'probe bunkerd failed.*connection refused'
    expect_equal "$(bunker_calls)" 1
    bunker_mode healthy
    job ci spawn leak
    job_sweep ci --enforce --settle 0
    expect_swept 0 existing=KEPT_SNAPSHOT leak=DELETED
}

@test "--deadline bounds a probe's timeout and its retries" {
    one_leak probe.retries=1000 probe.timeout=1h
    bunker_mode hang
    expect_leak_stays 'timed out|deadline' --deadline 500ms
    bunker_mode down
    expect_leak_stays 'refused|timed out|deadline' --deadline 500ms
}

@test "a probe with a pid counts while that process runs, and retires when it is gone" {
    one_leak
    daemon=$(detach sleep infinity)
    probe_drop_in battery 'command = false' "pid = $daemon"
    expect_leak_stays 'status 1'
    stop "$daemon"
    expect_leak_goes
    expect_json '.probes[] | select(.name == "battery").retired'
}

@test "a probe retires when its process is a zombie" {
    one_leak
    parent=$(detach bash -c 'sleep 1001 & exec sleep infinity')
    wait_until pgrep --parent "$parent" >daemon
    wait_until grep -qx sleep "/proc/$parent/comm"
    kill -KILL "$(<daemon)"
    wait_until grep -q zombie "/proc/$(<daemon)/status"
    probe_drop_in battery 'command = false' "pid = $(<daemon)"
    expect_leak_goes
}

@test "with every probe retired, only the run's own and what --only names can go" {
    daemon=$(detach sleep infinity)
    configure "probe.pid=$daemon"
    job_begin ci
    job ci spawn leak
    spawn unknown chosen
    stop "$daemon"
    job_sweep ci --enforce --settle 0
    expect_swept 3 leak=DELETED unknown=KEPT_UNSURE
    job_dies ci
    reap --enforce --only chosen
    expect_swept 0 chosen=DELETED unknown=absent
}

@test "probes of one name in two files are both asked" {
    one_leak
    job ci spawn second
    probe_drop_in bunkerd 'command = echo second'
    expect_leak_goes
    expect_swept 0 second=KEPT_LIVE
}
