#!/usr/bin/env bats
# What changes between the decision and the removal. Agents are removed in the order of their ids.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# A run with three leaks. CHANGEs are as for `configure`.
three_leaks() {
    configure "$@"
    job_begin ci
    job ci spawn a b c
    run=$(job_run ci)
}

# while_a_goes SCRIPT: prints the change that has on_remove run SCRIPT for the agent a.
while_a_goes() {
    write_script "$SCRATCH/hook" '[[ $SWEEPSAFE_ID == a ]] || exit 0' "source $HARNESS/lib/host.bash" "$1"
    echo "scope.on_remove=$SCRATCH/hook"
}

@test "a key that is rewritten after the decision keeps the agent" {
    three_leaks policy.settle=0
    during_next_probe 'echo new >/etc/bunkerd/ssh/b'
    sweep_of "$run" --enforce
    expect_swept 3 a=DELETED b=KEPT_UNSURE c=DELETED
    expect_reason b '/etc/bunkerd/ssh/b changed between'
    expect_equal "$(</etc/bunkerd/ssh/b)" new
}

@test "a part that is replaced or added after the decision keeps the agent" {
    three_leaks policy.settle=0
    during_next_probe 'rmdir /run/bunker/a; spawn_rundir a; touch /etc/bunkerd/ssh/b.pub'
    sweep_of "$run" --enforce
    expect_swept 3 a=KEPT_UNSURE b=KEPT_UNSURE c=DELETED
}

@test "an account that gets another uid after the decision is kept" {
    three_leaks policy.settle=0
    during_next_probe 'usermod --uid 5000 bunker-b'
    sweep_of "$run" --enforce
    expect_swept 3 b=KEPT_UNSURE c=DELETED
}

@test "an outsider's write that leaves no trace still voids the proof before the removal" {
    three_leaks "$(while_a_goes 'touch /etc/bunkerd/ssh/b.pub; rm /etc/bunkerd/ssh/b.pub')"
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=KEPT_YOUNG c=DELETED
}

@test "with max_answer_age = 0 an agent that is registered in mid-sweep stays" {
    three_leaks policy.max_answer_age=0
    during_next_probe 'register b'
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=KEPT_LIVE c=DELETED
}

@test "an answer is renewed once it is a second old, also for the agent in hand" {
    three_leaks "$(while_a_goes 'register a b; sleep 1.1')"
    sweep_of "$run" --enforce
    expect_swept 0 a=KEPT_LIVE b=KEPT_LIVE c=DELETED
}

@test "an answer that is young enough is not asked for again" {
    three_leaks policy.max_answer_age=1h
    tenant live
    calls=$(bunker_calls)
    sweep_of "$run" --enforce
    expect_swept 0 {a,b,c}=DELETED live=KEPT_LIVE
    expect_equal "$(bunker_calls)" $((calls + 1))
}

@test "an agent stays that any answer of the sweep listed, even if the next does not" {
    three_leaks policy.max_answer_age=0
    # The second answer of the sweep is the one before a goes.
    bunker_does "((call == $(bunker_calls) + 2)) || exec echo 'No agents found.'" table
    lists c
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=DELETED c=KEPT_LIVE
}

@test "a probe that fails once in mid-sweep stops all further removals" {
    three_leaks policy.max_answer_age=0
    bunker_does "grep -q bunker-a: /etc/passwd || ! mkdir $SCRATCH/failed || exit 1" table
    sweep_of "$run" --enforce
    expect_swept 3 a=DELETED b=KEPT_UNSURE c=KEPT_UNSURE
    expect_json '.probes[0].ok == false'
}

@test "a protect line that is added in mid-sweep holds at once" {
    three_leaks policy.max_answer_age=1h
    during_next_probe 'printf "[scope]\nprotect = b\n" | drop_in late'
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=KEPT_PROTECTED c=DELETED
}

@test "a probe that is added in mid-sweep is asked at once" {
    three_leaks policy.max_answer_age=1h
    during_next_probe 'printf "[probe late]\ncommand = echo b\n" | drop_in late'
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=KEPT_LIVE c=DELETED
}

@test "a configuration that breaks in mid-sweep keeps everything" {
    three_leaks
    during_next_probe 'echo "protect b" | drop_in late'
    sweep_of "$run" --enforce
    expect_swept 3 {a,b,c}=KEPT_UNSURE
    expect_reason b 'late.conf:1'
}

@test "a configuration that loses its last probe in mid-sweep keeps everything" {
    three_leaks
    during_next_probe 'configure probe='
    sweep_of "$run" --enforce
    expect_swept 3 {a,b,c}=KEPT_UNSURE
}

@test "an account that comes to share the uid in mid-sweep keeps the agent" {
    three_leaks
    during_next_probe 'useradd --non-unique --uid "$(uid_of b)" twin'
    sweep_of "$run" --enforce
    expect_swept 0 a=DELETED b=KEPT_PROTECTED c=DELETED
}

@test "a passwd file that cannot be read again keeps everything" {
    three_leaks
    during_next_probe 'mv /etc/passwd /etc/passwd.away'
    sweep_of "$run" --enforce
    mv /etc/passwd.away /etc/passwd
    expect_swept 3 {a,b,c}=KEPT_UNSURE
    expect_reason a /etc/passwd
}

@test "a directory that comes into use in mid-sweep stays" {
    configure "$(while_a_goes 'cd /run/bunker/b; detach sleep infinity; sleep 1.1')"
    spawn a b c
    reap --enforce --only a --only b --only c
    expect_swept 3 a=DELETED b=KEPT_BUSY c=DELETED
}

@test "under probes = none, work inside a directory after the decision keeps it" {
    configure probe= policy.probes=none policy.settle=0 "$(while_a_goes 'touch /run/bunker/b/log')"
    job_begin ci
    spawn a b c
    job_sweep ci --enforce
    expect_swept 3 a=DELETED b=KEPT_UNSURE c=DELETED
    expect_reason b 'changed after the decision'
}

@test "a maker that registers its tenant and exits while the probe answers loses nothing" {
    job_begin ci
    maker=$(job_daemon ci 'spawn tenant')
    job ci spawn leak
    during_next_probe "register tenant; kill $maker; wait_until process_ended $maker"
    job_sweep ci --enforce
    expect_swept 0 'tenant=KEPT_YOUNG|KEPT_LIVE' leak=DELETED
}
