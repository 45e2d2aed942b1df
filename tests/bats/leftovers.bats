#!/usr/bin/env bats
# What is left when a job's command exits: what may finish, what is a leak, and who may end it.
# shellcheck disable=SC2016,SC2154 # commands expand their own variables; capture sets $stderr

load ../host/removal-bats
load ../host/runs
load scenes

setup() {
    removal_setup
    bystander=$(server bystander)
}

# wrapped [FLAG...]: captures ./suite under run, with the JSON report as its output.
wrapped() {
    capture sweepsafe run --strays all --fail-on-leak --format json --output report "$@" -- ./suite 3>&-
    output=$(<report)
    process_alive "$bystander"
}

# trapped [FLAG...]: the same for ./suite in a script that has the trap.
trapped() {
    write_script job 'run=$(sweepsafe snapshot --owner $$ --strays all) || exit' \
        "trap 'sweepsafe sweep --run \$run --fail-on-leak --format json $*; exit \$?' EXIT" ./suite
    capture ./job 3>&-
    process_alive "$bystander"
}

@test "a dry run reports a process that is left, and signals nothing" {
    job_script suite 'spawn leak' 'server mine >mine.pid' \
        'detach setpriv --reuid bunker-leak sleep infinity >agents.pid'
    capture strace -f -b execve --decode-fds=pidfd -o sent -e trace=kill,pidfd_send_signal,tgkill \
        sweepsafe run --strays all --format json --output report -- ./suite
    output=$(<report)
    expect_stray process '^mine' WOULD_DELETE
    expect_verdicts leak=WOULD_DELETE
    process_alive "$(<mine.pid)"
    process_alive "$(<agents.pid)"
    # It does end its own helpers, and what a probe leaves in its process group.
    grep -E 'kill\(.*SIGKILL' sent
    for pid in "$(<mine.pid)" "$(<agents.pid)"; do
        refute grep -E "(kill\\(|pid:)-?(0|1|$pid|$(($(ps -o pgid= "$pid"))))[,>].* SIG" sent
    done
}

@test "without --strays a dry run names what is left, and --enforce says that it killed it" {
    job_script suite 'server "$1" >"$1.pid"'
    capture sweepsafe run -- ./suite one
    expect_stderr 'one \(pid [0-9]+\) was still running.*--enforce would kill it.*Nothing was changed'
    capture sweepsafe run --enforce -- ./suite two
    expect_stderr 'two \(pid [0-9]+\) was killed: still running after the command had exited'
    process_alive "$(<one.pid)"
    process_ended "$(<two.pid)"
}

@test "a report says killed of each process that went" {
    job_script suite 'server "mine$RANDOM" >/dev/null'
    for way in wrapped trapped; do
        $way --enforce
        expect_stray process '^mine' DELETED '^killed: '
    done
}

@test "a dry run plans an agent as an enforcing one does, though its maker still runs" {
    job_script maker 'spawn "leak$$"' ': >ready' 'exec sleep infinity'
    job_script suite 'rm -f ready' 'detach "$PWD/maker" >/dev/null' 'wait_until test -e ready'
    for way in wrapped trapped; do
        $way
        expect_json '[.agents[].verdict | select(startswith("KEPT") | not)] == ["WOULD_DELETE"]'
    done
}

@test "a helper that is exiting is no leak, nor is what it tidies away" {
    write_script suite '(touch /tmp/helper.lock; sleep 0.3; rm /tmp/helper.lock; echo >>tidied) &'
    for way in wrapped trapped 'wrapped --enforce' 'trapped --enforce'; do
        $way
        expect_status 0
        expect_json '[.strays[] | select(.verdict != "KEPT_UNPROVED")] == []'
    done
    expect_equal "$(wc -l <tidied)" 4
}

@test "a trap with no strays waits for the helper that deletes the job's agent" {
    job_begin ci
    job ci spawn tidy
    job_sh ci '(sleep 0.3; exec rm -rf /etc/bunkerd/ssh/tidy* /run/bunker/tidy) &>/dev/null &
        (sleep 0.3; exec userdel -r bunker-tidy) &>/dev/null &'
    job_sweep ci --enforce --fail-on-leak
    expect_report 0 tidy=absent
}

@test "a reader of the job's output finishes, however late it begins and however slow it is" {
    for sink in 'sleep 1.5; exec gzip >log.gz' \
        'while read -r line; do sleep 0.08; echo "$line"; done | gzip >log.gz' \
        'cat >draft; sleep 1.5; gzip <draft >log.gz' \
        'cat >draft; exec <draft; while read -r line; do sleep 0.08; echo "$line"; done >log; gzip log' \
        'cat >draft; (while read -r line; do sleep 0.2; echo "$line"; done >log) <draft; gzip log'; do
        write_script suite "exec > >($sink)" 'seq 20'
        for way in wrapped trapped; do
            rm -f log.gz
            $way --enforce
            expect_status 0
            expect_equal "$(zcat log.gz | wc -l)" 20
        done
    done
}

@test "a reader of a named pipe finishes too" {
    mkfifo pipe
    write_script suite '(exec 3<pipe; sleep 1.5; cat <&3 >log) &' 'seq 20 >pipe'
    wrapped --enforce
    expect_status 0
    expect_equal "$(wc -l <log)" 20
}

@test "tee keeps its last line while the runner is behind with the log" {
    write_script suite 'exec > >(tee log)' 'seq 16000' ': >exiting'
    sweepsafe run --quiet --enforce -- ./suite | { await exiting; sleep 1.5; cat; } >shown
    expect_equal "$(tail -qn 1 shown log | xargs)" '16000 16000'
}

@test "a leak that holds the job's output open goes first, and the log is then finished" {
    write_script suite 'exec > >(exec gzip >log.gz)' 'seq 20' 'sleep infinity &'
    wrapped
    expect_json '[.strays[] | select(.verdict == "WOULD_DELETE").name | split(" ")[0]] == ["sleep"]'
    for way in wrapped trapped; do
        rm log.gz
        $way --enforce
        expect_json '[.strays[] | select(.verdict == "DELETED").name | split(" ")[0]] == ["sleep"]'
        expect_equal "$(zcat log.gz | wc -l)" 20
    done
}

@test "a pipeline or an idle reader that never ends is a leak" {
    write_script suite 'sleep 1001 | sleep 1002 &'
    for way in wrapped trapped; do
        $way --enforce
        expect_status 4
        refute pgrep -f '^sleep 100[12]'
    done
}

@test "a leak does not pass for a reader because the job's own input is unread" {
    write_script suite 'sleep 1003 <&0 &'
    echo unread | strace -o opened -e trace=ioctl sweepsafe run --quiet --enforce -- ./suite
    refute grep FIONREAD opened
    refute pgrep -fx 'sleep 1003'
}

@test "a killed run --enforce is swept by its watcher, and a killed dry run is not" {
    job_script suite 'spawn "$1"' 'litter "$1"' ': >"$1.ready"' 'exec sleep infinity'
    start dry sweepsafe run --strays all -- ./suite trial
    await trial.ready
    start ci sweepsafe run --strays all --enforce -- ./suite leak
    await leak.ready
    spawn spawning
    kill -KILL -- "-${STARTED[dry]}" "-${STARTED[ci]}"
    wait_until -t 30 refute pgrep -x sweepsafe
    gone leak
    expect_litter leak
    intact trial spawning
    litter_intact trial
}

@test "the watcher's sweep heeds the --settle that the killed run was given" {
    configure policy.settle=0 policy.spare_forgotten=never
    job_script suite 'spawn leak' ': >ready' 'exec sleep infinity'
    start ci sweepsafe run --enforce --settle 1h -- ./suite
    await ready
    spawn spawning
    kill -KILL -- "-${STARTED[ci]}"
    wait_until -t 30 refute pgrep -x sweepsafe
    gone leak
    intact spawning
}

@test "no format lets a name be a command to the runner" {
    for format in text json markdown prometheus junit github; do
        capture sweepsafe run --strays tmp --enforce --format "$format" -- \
            bash -c 'sweepsafe mark "###[error]x"; touch "/tmp/a##[stop-commands]x##vso[task.complete]"'
        [[ $format == prometheus ]] || expect_stderr stop-commands
        refute grep -E '##(vso)?\[' <<<"$stderr"
    done
    capture sweepsafe history
    expect_output stop-commands
    refute grep -F '##[' <<<"$output"
}

@test "a process of an agent that a probe nearly lists is not killed" {
    job_script suite 'spawn tenant-with-a-long-name' "register tenant-with-a-lo" \
        'detach setpriv --reuid bunker-tenant-with-a-long-name sleep infinity >agents.pid'
    wrapped --enforce
    expect_verdicts tenant-with-a-long-name=KEPT_UNSURE
    process_alive "$(<agents.pid)"
}
