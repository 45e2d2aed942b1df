#!/usr/bin/env bats
# The count of each agent's processes in a report.

load ../host/bats

expect_counts() {
    expect_equal "$(jq -r '[.agents[] | "\(.id)=\(.processes)"] | sort | join(" ")' <<<"$output")" "$*"
}

@test "a review counts processes, and --only still removes a running agent" {
    tenant live
    spawn dead busy
    mkdir /run/bunker/bare
    start_as busy
    start_as busy
    pid=$(start_as live)
    capture sweepsafe audit --format json
    expect_counts bare=0 busy=2 dead=0 live=1
    expect_reason busy '; it has 2 processes$'
    refute expect_reason dead 'it has'
    reap --only busy --enforce
    expect_report 0 busy=DELETED
    expect_counts busy=2
    expect_reason busy '; it had 2 processes, now killed$'
    intact live dead
    process_alive "$pid"
}

@test "a sweep counts the processes that are older than its run" {
    spawn old
    start_as old
    # A process counts as older only by more than a second.
    sleep 1.5
    job_begin ci
    job ci spawn leak
    start_as leak
    job_sweep ci
    expect_report 0 old=KEPT_SNAPSHOT leak=WOULD_DELETE
    expect_counts leak=1 old=1
    expect_reason leak '; it has 1 process$'
}

@test "processes that cannot be examined give null, and never 0" {
    spawn a b idle
    start_as a
    start_as b
    capture setpriv --bounding-set -sys_ptrace sweepsafe audit --format json
    expect_counts a=null b=null idle=0
}

@test "more agents cost no more scans of /proc" {
    scans() {
        strace -o trace -e trace=openat sweepsafe audit >/dev/null && grep -c '"/proc",' trace
    }
    spawn a
    few=$(scans)
    spawn b c d e
    expect_equal "$(scans)" "$few"
}
