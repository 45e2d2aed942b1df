#!/usr/bin/env bats
# An agent that is listed or comes into use while it is being removed keeps what it still has.
# shellcheck disable=SC2016 # hooks and stand-ins expand their own variables

load ../host/removal-bats
load scenes

@test "with no hook too, a directory that comes into use in mid-sweep stays" {
    configure policy.max_answer_age=0 # a batch is then one agent
    spawn a b
    # A survey of use serves for a second.
    userdel_does "source $HARNESS/lib/host.bash" '(cd /run/bunker/b && detach sleep infinity)' \
        'sleep 1.1' real
    reap --enforce --only a --only b
    expect_swept 3 a=DELETED b=KEPT_BUSY
}

@test "a listing that comes only just before the removal is remembered" {
    configure policy.settle=0 policy.orphan_after=0 policy.max_answer_age=0 \
        policy.spare_forgotten=always
    spawn late orphan
    reap
    during_next_probe 'register late'
    reap --enforce
    expect_swept 0 late=KEPT_LIVE orphan=DELETED
    lists neighbour
    reap --enforce
    expect_swept 0 late=KEPT_YOUNG
    reap --enforce
    expect_swept 3 late=KEPT_BUSY
}

@test "an agent that is listed while its units stop keeps its processes" {
    leak
    pid=$(start_as leak)
    mkdir -p /run/systemd/system
    # An answer is renewed once it is a second old.
    write_script /usr/local/bin/systemctl \
        "grep -qx leak $HARNESS/bunker.listed || echo leak >>$HARNESS/bunker.listed" 'sleep 1.1'
    sweep_under
    expect_swept 0 leak=KEPT_LIVE
    process_alive "$pid"
}

@test "an orphan that comes into use during on_remove stays" {
    # A survey of the processes serves for a second.
    on_remove_does '[[ $SWEEPSAFE_ID == late ]] || exit 0' 'cd /run/bunker/late' \
        'detach sleep infinity' 'sleep 1.1'
    spawn late orphan
    reap --enforce --only late --only orphan
    expect_swept 3 late=KEPT_BUSY orphan=DELETED
}

@test "the processes that on_remove ends do not keep an orphan" {
    on_remove_does "kill -KILL \$(<$SCRATCH/pid)" "wait_until process_ended \$(<$SCRATCH/pid)"
    spawn leak
    start_as leak env --chdir /home/bunker-leak sleep infinity >pid
    wait_until grep -qx sleep "/proc/$(<pid)/comm"
    reap --enforce --only leak
    expect_removed
}

@test "an agent that is listed while userdel refuses keeps its new process" {
    leak
    userdel_does "source $HARNESS/lib/host.bash" 'register leak' \
        "start_as leak >$SCRATCH/pid" 'sleep 1.1' 'exit 8'
    sweep_under
    expect_report 0 leak=KEPT_LIVE
    process_alive "$(<pid)"
}

@test "an agent that is listed while systemctl hangs keeps its files" {
    mkdir -p /run/systemd/system
    write_script /usr/local/bin/systemctl "source $HARNESS/lib/host.bash" \
        'if [[ $* == *reset-failed* ]]; then register orphan; sleep infinity; fi'
    spawn orphan
    reap --enforce --only orphan --deadline 12s
    expect_verdicts orphan=KEPT_LIVE
    intact orphan
}
