#!/usr/bin/env bats
# The last steps of an account's removal, among other people who use the account files and its uid.
# shellcheck disable=SC2016 # jobs and jq expand their own variables

load ../host/removal-bats

# queue_for_lock MILLISECONDS: two processes take shadow's lock in turn, for that long each time.
queue_for_lock() {
    start_program lock-in-turn "$1" && start_program lock-in-turn "$1"
}

no_witness_left() {
    refute compgen -G '/etc/.sweepsafe-passwd-*' && expect_absent /etc/passwd+
}

@test "a sweep gets shadow's lock where there is always a queue for it" {
    leak
    queue_for_lock 20
    sweep_removes --deadline 9s
}

@test "a sweep gets its turn although each wait outlasts the probes' answer" {
    leak
    queue_for_lock 1200
    sweep_removes --deadline 30s
}

@test "userdel is run where there is always a queue for the lock" {
    configure scope.userdel=always
    leak
    queue_for_lock 20
    sweep_removes --deadline 9s
}

@test "a lock that is kept through a check is given up for a probe that needs it" {
    leak
    configure policy.max_answer_age=100ms
    start_program lock-in-turn 200 awaited
    # A daemon may be unable to answer until its spawn has had the lock. Only the sweep's is OFD.
    bunker_does 'held() { grep -q "^[0-9]*: $1.*:$(stat -c %i /etc/.pwd.lock) " /proc/locks; }' \
        "if [[ ! -e $PWD/given-up ]]; then" \
        "if held OFDLCK; then while held OFDLCK; do sleep 0.02; done; touch $PWD/given-up; fi" \
        'until held POSIX; do sleep 0.005; done; fi' table
    sweep_removes --deadline 30s
    expect_present given-up
}

@test "an account whose rewrite never took place is still the same after another tool's" {
    for point in rename@/etc/passwd+ fsync@/etc/shadow+; do
        job_begin ci --strays account
        job ci useradd --create-home stray
        kill_before "$point"
        expect_absent /home/stray
        useradd "other-${point%@*}"
        sweep_under
        expect_stray account stray DELETED
        refute getent passwd stray
        getent passwd "other-${point%@*}"
        no_witness_left
    done
}

@test "an agent whose rewrite never took place is finished after passwd was edited by hand" {
    leak
    kill_before rename@/etc/passwd+
    sed -i '$a byhand:x:3000:3000::/nowhere:/bin/sh' /etc/passwd
    sweep_removes
    no_witness_left
}

@test "an account that was made again after the rewrite took place is another one" {
    job_begin ci --strays account
    job ci useradd --no-user-group --uid 1600 stray
    kill_before rename@/etc/shadow+
    refute getent passwd stray
    useradd --no-user-group --uid 1600 stray
    job_kill ci
    reap --enforce
    getent passwd stray
}

@test "what an outsider made with the account's uid stays, and the rest can be restored" {
    job_begin ci --strays tmp
    job ci spawn leak -- --uid "$LEAK_UID"
    job ci setpriv --reuid "$LEAK_UID" touch /tmp/own /dev/shm/own
    as_leak touch /dev/shm/theirs
    install --owner "$LEAK_UID" /dev/null /var/tmp/untarred
    sweep_removes
    expect_present /dev/shm/theirs /var/tmp/untarred
    expect_json '[.notes[] | select(test("outside the job"))] | length == 2'
    expect_absent /tmp/own /dev/shm/own
    restores
    expect_present /tmp/own /dev/shm/own
}

@test "a segment that an outsider made with the account's uid stays" {
    job_begin ci --strays ipc
    job ci spawn leak -- --uid "$LEAK_UID"
    job ci setpriv --reuid "$LEAK_UID" ipcmk --shmem 4096
    as_leak ipcmk --shmem 8192
    sweep_removes
    expect_equal "$(awk 'NR > 1 { print $4 }' /proc/sysvipc/shm)" 8192
}
