#!/usr/bin/env bats
# A cancelled `sweepsafe run`: which processes get which signal, and that the sweep still happens.
# shellcheck disable=SC2016 # commands expand their own variables

load ../host/bats
load ../host/runs

setup() {
    host_setup
    spawn old
    # listener NAME: ends at its first signal, and writes which it was to NAME.got.
    write_script listener <<'EOF'
for signal in INT TERM HUP QUIT; do trap "trap '' TERM; echo $signal >$1.got; exit 42" $signal; done
mkfifo "$1.idle"
echo $$ >"$1.pid"
: >"$1.ready"
while :; do read -r -t 0.05 <>"$1.idle"; done
EOF
    # Leaks, notes every signal in `got`, and goes on. Four seconds after the first it makes `lasted`.
    job_script stubborn <<'EOF'
spawn leak
set +e
for signal in INT TERM HUP; do trap "echo $signal >>got; : \${since:=\$SECONDS}" $signal; done
mkfifo idle
echo $$ >stubborn.pid
: >ready
while :; do
    read -r -t 0.05 <>idle
    if [[ $since ]] && ((SECONDS - since >= 4)); then : >lasted; fi
done
EOF
}

# A prefix that notes the signals which one process sends, for signals_sent NAME to count.
SIGNALS_NOTED='strace -o sent -e trace=kill,pidfd_send_signal -I never'

signals_sent() {
    grep -c "^[a-z_]*(.*SIG$1" sent
}

swept() {
    gone leak && intact old
}

uptime_cs() {
    local now
    read -r now _ </proc/uptime
    echo $((10#${now/./}))
}

# The command passes nothing on, so its child and its daemon hear only of the sweep.
only_command_gets() {
    local bystander
    bystander=$(detach sleep infinity)
    job_script suite 'spawn leak' \
        'env --default-signal ./listener child &' 'setsid --fork ./listener daemon' \
        "trap 'sleep 0.3; [[ -e child.got || -e daemon.got ]] || exit 42' $1" \
        'wait_until test -e child.ready -a -e daemon.ready' ': >ready' 'wait || :'
    start ci sweepsafe run --enforce -- ./suite
    await ready
    send "$1" ci
    finish ci
    expect_status 42
    expect_equal "$(cat child.got daemon.got | xargs)" 'TERM TERM'
    process_alive "$bystander"
    swept
}

@test "INT reaches the command alone, and what it leaves is ended afterwards" {
    only_command_gets INT
}

@test "TERM reaches the command alone, and what it leaves is ended afterwards" {
    only_command_gets TERM
}

@test "HUP reaches the command alone, and what it leaves is ended afterwards" {
    only_command_gets HUP
}

@test "a command that dies of the signal gives 128 and its number, after the sweep" {
    job_script suite 'spawn leak' 'ulimit -c 0' 'exec sleep 1000'
    for signal in HUP INT QUIT TERM; do
        start ci sweepsafe run --enforce -- ./suite
        wait_until -t 30 pgrep -fx 'sleep 1000'
        send "$signal" ci
        finish ci
        expect_status $((128 + $(kill -l "$signal")))
        swept
    done
}

@test "a command that ignores the signal has its --grace, and is then killed and swept" {
    start ci sweepsafe run --enforce --grace 2s -- ./stubborn
    await ready
    before=$(uptime_cs)
    send INT ci
    finish ci
    (($(uptime_cs) - before >= 199))
    expect_status 137
    expect_stderr 'the command was killed: .*--grace'
    expect_equal "$(<got)" INT
    swept
}

@test "without --grace, and in a dry run with it, a cancelled command has all the time it wants" {
    mkdir dry
    start ci sweepsafe run --enforce -- ./stubborn
    await ready
    start dry env --chdir dry sweepsafe run --grace 1s -- ../listener top
    await dry/top.ready
    kill -STOP "$(<dry/top.pid)"
    for signal in INT HUP INT; do send "$signal" ci; done
    for signal in INT TERM; do send "$signal" dry; done
    await lasted
    process_alive "$(<dry/top.pid)"
    kill -KILL "$(<stubborn.pid)"
    finish ci
    swept
}

@test "a TERM after a cancel is passed on, and a second later the job is ended and swept" {
    for first in INT TERM; do
        rm -f ready got
        start ci sweepsafe run --enforce -- ./stubborn
        await ready
        send "$first" ci
        await got
        sleep 0.2
        before=$(uptime_cs)
        send TERM ci
        finish ci
        (($(uptime_cs) - before >= 99))
        expect_status 137
        expect_stderr 'the command was killed: '
        expect_equal "$(xargs <got)" "$first TERM"
        expect_absent lasted
        swept
    done
}

@test "the log of a job that is killed is finished" {
    start ci sweepsafe run --enforce --grace 0 -- bash -c 'exec > >(exec gzip >log.gz); echo last; exec ./stubborn'
    await ready
    send INT ci
    finish ci
    expect_status 137
    expect_equal "$(zcat log.gz)" last
    swept
}

@test "a job's own signals to its group cancel nothing" {
    job_script suite 'spawn leak' "trap '' TERM" 'kill 0; sleep 0.3; kill 0; sleep 1.3; exit 7'
    start ci sweepsafe run --enforce --grace 0 -- ./suite
    finish ci
    expect_status 7
    swept
}

@test "timeout, which signals the process and then its group, counts as one signal" {
    job_script suite 'spawn leak' "trap \"trap - TERM; sleep 1.5; exit 42\" TERM" \
        ': >ready' 'sleep infinity & wait'
    start ci timeout --preserve-status 1h sweepsafe run --enforce -- ./suite
    await ready
    send ALRM ci
    finish ci
    expect_status 42
    swept
}

@test "a child's cleanup gets one TERM of the group, and may outlast the cancelled command" {
    write_script cleaner "trap 'trap - TERM; sleep 2.5; touch cleaned; exit' TERM" \
        ': >ready' 'sleep infinity & wait'
    job_script suite 'spawn leak' './cleaner &' 'wait'
    start ci sweepsafe run --enforce -- ./suite
    await ready
    kill -TERM -- "-${STARTED[ci]}"
    finish ci
    expect_status 143
    [[ -e cleaned ]]
    swept
}

@test "a background child that ignores INT gets TERM when the command has ended" {
    start ci sweepsafe run --enforce -- bash -c './listener child & wait'
    await child.ready
    send INT ci
    finish ci
    expect_status 130
    expect_equal "$(<child.got)" TERM
}

@test "a tree that keeps forking is ended all the same" {
    job_script suite 'spawn leak' "trap '' INT TERM" ': >ready' \
        'for ((i = 0; i < 300; i++)); do setsid --fork sleep 1000; done' 'sleep 1000'
    start ci sweepsafe run --enforce -- ./suite
    await ready
    send INT ci
    send TERM ci
    finish ci
    expect_status 137
    refute pgrep -fx 'sleep 1000'
    swept
}

@test "under nohup a hangup is neither forwarded nor counted" {
    write_script suite "trap 'sleep 0.3; exit 42' TERM" 'sleep infinity & : >ready; wait'
    start ci nohup sweepsafe run --enforce -- ./suite
    await ready
    send HUP ci
    send TERM ci
    finish ci
    expect_status 42
}

@test "signals during the sweep do not cut it short" {
    configure "scope.on_remove=touch $SCRATCH/removing; until [ -e $SCRATCH/go ]; do sleep 0.02; done"
    job_script suite 'spawn leak' 'exit 7'
    start ci sweepsafe run --enforce -- ./suite
    await removing
    for signal in INT TERM HUP; do send "$signal" ci; done
    touch go
    finish ci
    expect_status 7
    swept
}

@test "after a last warning run gives up on a probe that hangs, and leaves the leak to reap" {
    configure probe.timeout=1h
    job_script suite 'spawn leak' 'bunker_mode hang' "trap '' INT" 'exec ./listener top'
    start ci sweepsafe run --enforce --deadline 1h -- ./suite
    await top.ready
    send INT ci
    send TERM ci
    finish ci
    expect_status 42
    expect_stderr 'KEPT_UNSURE +leak'
    bunker_mode healthy
    reap --enforce
    expect_report 0 leak=DELETED
    swept
}

@test "a run that is cancelled before its command starts never starts it" {
    bunker_does "echo \$\$ >$SCRATCH/probe.pid; touch $SCRATCH/asked; exec sleep infinity"
    start ci sweepsafe run --enforce -- touch ran
    await asked
    send TERM ci
    finish ci
    expect_status 143
    expect_absent ran
    wait_until process_ended "$(<probe.pid)"
}

@test "each Ctrl-C reaches the foreground once, and no daemon" {
    job_script suite 'setsid --fork ./listener daemon' 'wait_until test -e daemon.ready' 'exec ./stubborn'
    terminal_start ci "exec $SIGNALS_NOTED sweepsafe run --enforce -- ./suite"
    await ready
    type_keys '\003'
    await got
    type_keys '\003'
    wait_until awk 'END { exit NR != 2 }' got
    kill -KILL "$(<stubborn.pid)"
    finish ci
    expect_status 137
    expect_equal "$(<daemon.got)" TERM
    expect_equal "$(signals_sent INT)" 0
    swept
}

@test "after exec, Ctrl-C is not passed on a second time" {
    write_script step 'sleep infinity &' 'exec sweepsafe run -- ./listener top'
    terminal_start ci "exec $SIGNALS_NOTED ./step"
    await top.ready
    type_keys '\003'
    finish ci
    expect_status 42
    expect_equal "$(signals_sent INT)" 0
}

terminal_closes_on() {
    job_script suite 'spawn leak' 'echo $PPID >run.pid' 'exec ./listener top'
    terminal_start ci "$1"
    await top.ready
    send KILL ci
    wait_until test -s top.got
    expect_equal "$(<top.got)" HUP
    wait_until -t 30 process_ended "$(<run.pid)"
    swept
}

@test "a terminal that closes cancels the run" {
    terminal_closes_on 'exec sweepsafe run --enforce -- ./suite'
}

@test "a terminal that closes cancels the run of a shell with earlier children" {
    terminal_closes_on 'sleep infinity & exec sweepsafe run --enforce -- ./suite'
}

@test "after exec, a cancellation spares the shell's earlier children" {
    job_script suite 'spawn leak' 'exec ./listener top'
    start ci bash -c './listener service & exec sweepsafe run --enforce -- ./suite'
    await top.ready service.ready
    send TERM ci
    finish ci
    expect_status 42
    expect_equal "$(<top.got)" TERM
    process_alive "$(<service.pid)"
    expect_absent service.got
    swept
}

@test "after exec, killing the top process leaves no second sweepsafe to keep the run live" {
    start ci bash -c 'sleep infinity & exec sweepsafe run -- bash -c "echo \$PPID >run.pid; exec ./listener top"'
    await top.ready
    send KILL ci
    wait_until process_ended "$(<run.pid)"
    capture sweepsafe audit --format json
    expect_json '[.open_runs[].state] == ["dead"]'
}

@test "a cancellation passes through sudo to a --user command" {
    sudoer ci
    job_script suite 'spawn leak' 'exec ./listener top'
    start ci setpriv --reuid ci --regid ci --init-groups sudo sweepsafe run --enforce --user ci -- ./suite
    await top.ready
    send INT ci
    finish ci
    expect_status 42
    expect_equal "$(<top.got)" INT
    swept
}

@test "nested runs that are cancelled let the command clean up, and sweep" {
    job_script suite 'spawn leak' "trap \"trap '' TERM; sleep 0.5; exit 42\" TERM" \
        ': >ready' 'sleep infinity & wait'
    start ci sweepsafe run --enforce -- sweepsafe run --enforce -- ./suite
    await ready
    send TERM ci
    finish ci
    expect_status 42
    swept
}
