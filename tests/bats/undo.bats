#!/usr/bin/env bats
# An agent that is listed after its removal was cut off gets its files back, whatever else is wrong.

load ../host/removal-bats

# The sweep died at a userdel that did nothing, and then another account was made.
account_in_doubt() {
    leak
    kill_at_userdel
    tenant newcomer
    register leak
}

@test "a listed agent gets its home back during an emergency stop" {
    account_in_doubt
    drop_in stop <<<$'[scope]\nprotect = *'
    reap --enforce
    expect_verdicts leak=KEPT_PROTECTED
    expect_parts leak user home key
}

@test "a probe that is down does not cost a listed agent its home" {
    account_in_doubt
    bunker_mode down
    reap --enforce
    expect_report 3 leak=KEPT_UNSURE
    expect_parts leak user
    bunker_mode healthy
    reap --enforce
    expect_report 0 leak=KEPT_LIVE
    expect_parts leak user home key
}

@test "a run directory that is made again while the probe answers does not cost an agent its undo" {
    leak
    kill_at_userdel real
    register leak
    bunker_does 'mkdir -p /run/bunker/leak' table
    reap --enforce
    expect_report 0 leak=KEPT_LIVE
    expect_parts leak user home key rundir
}

@test "a run directory that is made again after the account has gone does not cost an agent its undo" {
    leak
    kill_at_userdel real
    register leak
    mkdir /run/bunker/leak
    reap --enforce
    expect_report 0 leak=KEPT_LIVE
    expect_parts leak user home key rundir
}

@test "a successor that makes its key while the probe answers gets no account or home of the old agent's" {
    leak
    kill_at_userdel real
    register leak
    bunker_does 'echo new >/etc/bunkerd/ssh/leak' table
    reap --enforce
    expect_status 0
    expect_parts leak key
    expect_equal "$(</etc/bunkerd/ssh/leak)" new
}

@test "an undo waits for a probe that is down if something has come under the id meanwhile" {
    leak
    kill_at_userdel real
    register leak
    drop_in stop <<<$'[scope]\nprotect = *'
    bunker_does 'mkdir -p /run/bunker/leak' 'exit 1'
    reap --enforce
    expect_parts leak rundir
    bunker_mode healthy
    reap --enforce
    expect_parts leak user home key rundir
}

@test "an undo that is killed does not take its own work for a successor's" {
    configure 'scope.key+=/etc/bunkerd/ssh/{id}.second'
    leak
    job ci touch /etc/bunkerd/ssh/leak.second
    kill_at_userdel real
    register leak
    kill_before renameat2:3
    expect_equal "$(find /etc/bunkerd/ssh -name 'leak*' | wc -l)" 1
    sweep_under
    expect_report 0 leak=KEPT_LIVE
    expect_present /etc/bunkerd/ssh/leak{,.second}
}

@test "a run directory that has been made again does not cost a listed agent its home" {
    account_in_doubt
    mkdir /run/bunker/leak
    reap --enforce
    expect_report 0 leak=KEPT_LIVE
    intact leak
}
