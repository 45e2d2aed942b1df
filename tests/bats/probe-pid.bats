#!/usr/bin/env bats
# A probe's pid means one process, and a daemon that cannot be seen counts as alive.

load ../host/bats
load scenes

# battery COMMAND: a second daemon, $daemon, with a probe and an agent that only it could list.
battery() {
    spawn tenant
    echo 5000 >/proc/sys/kernel/ns_last_pid
    daemon=$(detach sleep infinity)
    probe_drop_in battery "command = $1" "pid = $daemon"
    # A process that starts in the same tick as the file was written could be the daemon.
    sleep 0.1
}

remove_tenant() {
    capture "$@" sweepsafe reap --enforce --only tenant --format json
}

expect_retired() {
    expect_json '.probes[] | select(.name == "battery").retired'
}

@test "from a pid namespace that is newer than the drop-in, a failing probe does not retire" {
    battery false
    remove_tenant unshare --pid --fork --mount-proc
    expect_swept 3 tenant=KEPT_UNSURE
    expect_json '.probes[1].error | test("pid cannot be checked from here")'
}

@test "from an older pid namespace, a daemon that was seen elsewhere does not retire" {
    mkfifo go
    unshare --pid --fork --mount-proc bash -c \
        ': >ready; read -r <go; sweepsafe reap --enforce --only tenant --format json >report' 3>&- &
    wait_until test -e ready
    battery false
    reap
    echo >go
    wait $! || true
    output=$(<report)
    expect_verdicts tenant=KEPT_UNSURE
    intact tenant
}

@test "a probe whose daemon was never seen is asked, and its answer counts" {
    battery 'echo tenant'
    stop "$daemon"
    remove_tenant
    expect_swept 0 tenant=KEPT_LIVE
}

@test "a probe whose daemon was seen to go is not asked, though its pid is used again" {
    tenant live
    battery "touch $SCRATCH/asked; echo tenant"
    reap
    rm asked
    stop "$daemon"
    sleep_with_pid "$daemon"
    remove_tenant
    expect_swept 0 tenant=DELETED
    expect_retired
    intact live
    [[ ! -e asked ]]
}

@test "a process that is younger than the drop-in is not its daemon, until it is written again" {
    battery false
    stop "$daemon"
    sleep_with_pid "$daemon"
    reap --only tenant
    expect_report 0 tenant=WOULD_DELETE
    expect_retired
    probe_drop_in battery 'command = false' "pid = $daemon"
    remove_tenant
    expect_swept 3 tenant=KEPT_UNSURE
}

@test "neither a step of the date nor a time namespace retires a daemon that was seen" {
    battery false
    reap
    remove_tenant with_date +30d
    expect_swept 3 tenant=KEPT_UNSURE
    remove_tenant after 60
    expect_swept 3 tenant=KEPT_UNSURE
}

@test "a daemon that hidepid conceals has not gone" {
    useradd --create-home dev
    configure scope.user= scope.key=
    battery false
    mount -t proc -o hidepid=invisible proc /proc
    capture as_user dev sweepsafe reap --format json
    expect_json '.probes[] | select(.name == "battery") | .retired == false and .ok == false'
}

@test "a daemon in a pid namespace below this one has not gone" {
    spawn tenant
    detach unshare --pid --fork --mount-proc bash -c \
        'echo 5000 >/proc/sys/kernel/ns_last_pid; sleep infinity & echo $! >inner; wait'
    wait_until test -s inner
    probe_drop_in battery 'command = false' "pid = $(<inner)"
    reap --enforce --only tenant
    expect_swept 3 tenant=KEPT_UNSURE
}

@test "a probe whose daemon was never seen gets its retries" {
    spawn tenant
    mkfifo go
    unshare --pid --fork --mount-proc bash -c \
        ': >ready; read -r <go; sweepsafe reap --enforce --only tenant --format json >report' 3>&- &
    wait_until test -e ready
    echo 5000 >/proc/sys/kernel/ns_last_pid
    daemon=$(detach sleep infinity)
    printf '%s\n' '[probe battery]' "pid = $daemon" 'retries = 3' \
        "command = mkdir $SCRATCH/tried 2>/dev/null && exit 1; echo tenant" | drop_in battery
    echo >go
    wait $! || true
    intact tenant
}

@test "a chmod of the drop-in does not bring a retired probe back" {
    spawn leak
    daemon=$(detach sleep infinity)
    probe_drop_in battery 'command = false' "pid = $daemon"
    reap
    stop "$daemon"
    sleep 0.1
    sleep_with_pid "$daemon"
    chmod 644 /etc/sweepsafe/conf.d/battery.conf
    reap --enforce --only leak
    expect_swept 0 leak=DELETED
}
