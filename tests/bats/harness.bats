#!/usr/bin/env bats
# The throwaway host and the test library. These tests do not run sweepsafe.
# shellcheck disable=SC2016 # jobs expand their own variables

load ../host/bats

@test "the host has its own accounts, processes and network" {
    expect_equal "$(cut -d: -f1 /etc/passwd | xargs)" 'root nobody'
    expect_equal "$(ps -o comm= -p 1)" bash
    expect_equal "$(ip -brief link | awk '{ print $1 }')" lo
    ip -brief address | grep -q 127.0.0.1
}

@test "the machine's files and the checkout cannot be written" {
    for path in /usr /sys /etc/alternatives "$CHECKOUT"; do
        [[ $(findmnt --noheadings --output OPTIONS --mountpoint "$path") == ro,* ]]
        refute test -w "$path"
    done
    [[ -f $CHECKOUT/tests/run-bats && -x /usr/local/bin/sweepsafe ]]
}

@test "what one host makes, another does not see" {
    spawn outer
    SWEEPSAFE_BIN=/usr/local/bin/sweepsafe capture "$CHECKOUT/tests/host/throwaway-host" \
        bash -c 'useradd -m bunker-inner && ls /home; exit 7'
    expect_status 7
    expect_equal "$output" bunker-inner
    gone inner
    intact outer
}

@test "the library refuses a host that only claims to be disposable" {
    capture unshare --mount --pid --fork --mount-proc bash -c \
        'umount --lazy /usr/local; THROWAWAY_HOST=1 bash -c "source $0; echo started"' "$HOST_LIB/host.bash"
    expect_status 1
    expect_stderr 'Refusing to start'
    expect_equal "$output" ''
}

@test "the host has terminals, message queues and an interruptible shell" {
    [[ $(script --quiet --command tty /dev/null) == /dev/pts/* ]]
    expect_equal "$(stat --file-system --format %T /dev/mqueue)" mqueue
    job_start ci
    ignored=$(job ci awk '/^SigIgn/ { print $2 }' /proc/self/status)
    # All but 32 and 33: make leaves the two that glibc reserves ignored.
    expect_equal $((0x${ignored:?} & ~(3 << 31))) 0
}

@test "a job keeps its state, and stops a script at the first failure" {
    job_start ci
    job_sh ci 'colour=green; cd /etc'
    capture job_sh ci 'echo "$colour $PWD $$"; echo oops >&2; (exit 5); echo unreached'
    expect_status 5
    expect_equal "$output" "green /etc $(job_pid ci)"
    expect_stderr oops
    expect_equal "$(job ci echo 'two  words' '$x')" 'two  words $x'
    job_kill ci
    refute job ci true
}

@test "a job that is not root spawns through sudo" {
    sudoer runner
    job_start ci runner
    expect_equal "$(job ci id -un)" runner
    job ci spawn leak
    intact leak
}

@test "jobs own their runs, and overlap" {
    write_script /usr/local/bin/sweepsafe 'echo "$*"'
    job_begin one --name 'a b'
    job_begin two
    expect_equal "$(job_run one)" "snapshot --owner $(job_pid one) --name a b"
    job_send one 'wait_until test -e go'
    job two touch go
    job_wait one
    job_sweep two --enforce
    expect_output "^sweep --run snapshot --owner $(job_pid two) --format json --enforce$"
}

@test "intact, gone and the fingerprint notice a lost part" {
    spawn whole keyless
    pid=$(start_as whole)
    process_alive "$pid"
    expect_equal "$(process_count "$(uid_of whole)")" 1
    before=$(fingerprint)
    expect_unchanged "$before"
    rm /etc/bunkerd/ssh/keyless
    refute expect_unchanged "$before"
    refute intact whole keyless
    refute gone keyless
    intact whole
}

@test "report assertions fail on a wrong verdict, reason or status, and on no report" {
    capture echo '{"agents": [{"id": "a", "verdict": "KEPT_LIVE", "reason": "listed by bunkerd"}]}'
    expect_report 0 a='DELETED|KEPT_LIVE' b=absent
    expect_reason a 'by bunkerd'
    refute expect_report 3 a=KEPT_LIVE
    refute expect_report 0 a=KEPT
    refute expect_report 0 b=DELETED
    refute expect_reason a young
    capture true
    refute expect_report 0 b=absent
}

@test "configure sets, adds and drops keys" {
    configure probe= policy.probes=none scope.rundir= 'scope.key+=/k/{id}' 'scope.id=[0-9]+'
    expect_equal "$(grep . "$CONFIG" | paste -sd,)" \
        '[scope],user = bunker-{id},key = /etc/bunkerd/ssh/{id},key = /etc/bunkerd/ssh/{id}.pub,key = /k/{id},id = [0-9]+,[policy],probes = none'
}

@test "the stand-ins list what they are told to, and misbehave on request" {
    expect_equal "$(bunker list)" 'No agents found.'
    lists a1
    register b2
    expect_equal "$(bunker list | grep -oP '^  \K[a-z0-9-]+(?=\s)|^Total: \K\d+' | xargs)" 'a1 b2 2'
    bunker_mode cut
    expect_equal "$(bunker list | grep -oE 'a1|b2|Total')" a1
    bunker_mode down
    refute bunker list
    expect_equal "$(bunker_calls)" 4

    squeue_lists 7 8:COMPLETING
    expect_equal "$(squeue --format='%A %T' | xargs)" 'JOBID STATE 7 RUNNING 8 COMPLETING'
    squeue_down
    refute squeue
}

@test "the runner counts passes, failures, timeouts and skips" {
    sed 's/^test/@test/' >sample.bats <<'BATS'
test "passes (with [odd] characters?)" { true; }
test "fails" { echo evidence; false; }
test "hangs" { sleep infinity; }
test "skips" { skip "a reason"; }
BATS
    export SWEEPSAFE_BIN=/usr/local/bin/sweepsafe
    capture "$CHECKOUT/tests/run-bats" -f 'passes|fails|skips' sample.bats
    expect_status 1
    expect_output 'evidence.*1 passed, 1 failed, 1 skipped$'
    capture "$CHECKOUT/tests/run-bats" -t 1 -f hangs sample.bats
    expect_output 'timed out.*0 passed, 1 failed, 0 skipped$'
    CI=true capture "$CHECKOUT/tests/run-bats" -f skips sample.bats
    expect_output 'a reason.*0 passed, 1 failed, 0 skipped$'
    capture setpriv --bounding-set -sys_admin "$CHECKOUT/tests/run-bats" sample.bats
    expect_status 0
    expect_output 'namespaces are refused.*0 passed, 0 failed, 4 skipped$'
}
