#!/usr/bin/env bats
# Jobs that overlap: none takes another's agents, and the last one out sweeps the rest.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

@test "each of two jobs removes its own leak and spares the other's" {
    job_begin first
    job_begin second
    job first spawn firsts
    job second spawn seconds
    job_sweep first --enforce --settle 0
    expect_swept 0 firsts=DELETED seconds=KEPT_PEER
    expect_reason seconds "made by run $(job_run second)"
    job_sweep second --enforce
    expect_swept 0 seconds=DELETED
}

@test "the last job out sweeps what nobody owns" {
    configure policy.settle=0
    spawn existing
    job_begin first
    job_begin second
    spawn nobodys
    job_sweep second --enforce
    expect_swept 0 nobodys=KEPT_PEER
    expect_reason nobodys "appeared while run $(job_run first)"
    job_sweep first --enforce
    expect_swept 0 nobodys=DELETED existing=KEPT_SNAPSHOT
}

@test "a peer does not hold what was there before it, unless that has changed since" {
    job_begin first
    spawn unchanged rekeyed
    job_begin second
    spawn_key rekeyed
    job_sweep first --enforce --settle 0
    expect_swept 0 unchanged=DELETED rekeyed=KEPT_PEER
}

@test "a peer holds an older agent that it has written to, though the write left no trace" {
    job_begin first
    spawn borrowed unchanged
    job_begin second
    job_sh second 'touch /etc/bunkerd/ssh/borrowed.pub; rm /etc/bunkerd/ssh/borrowed.pub'
    job_sweep first --enforce --settle 0
    expect_swept 0 borrowed=KEPT_PEER unchanged=DELETED
}

@test "an id that two jobs wrote to is neither's own" {
    job_begin first
    job_begin second
    job first spawn fixed leak
    job second spawn_key fixed
    job_sweep first --enforce
    expect_swept 0 fixed=KEPT_PEER leak=DELETED
    job_sweep second --enforce
    expect_swept 0 fixed=KEPT_YOUNG
}

@test "a peer without a watcher holds all that appeared in its time, except the run's own" {
    job_begin first
    job_begin_under second without_fanotify
    job first spawn firsts
    job second spawn seconds
    job_sweep first --enforce --settle 0
    expect_swept 0 firsts=DELETED seconds=KEPT_PEER
}

@test "a peer with another scope holds only what is younger than it" {
    CONFIG=other.conf configure scope= 'scope.rundir=/srv/work/{id}'
    job_begin first
    spawn before
    watcher_catch_up first
    job_begin second --config other.conf
    spawn during
    job_sweep first --enforce --settle 0
    expect_swept 0 before=DELETED during=KEPT_PEER
}

@test "a run whose owner has exited is no peer, even if another process has its pid" {
    spawn existing
    job_begin first
    job_begin second
    job second spawn seconds
    job_dies second
    sleep_with_pid "$(job_pid second)"
    job_sweep first --enforce --settle 0
    expect_swept 0 seconds=DELETED existing=KEPT_SNAPSHOT
}

@test "a run is no peer once its --ttl has passed" {
    job_begin first
    job_begin second --ttl 300ms
    spawn nobodys
    tenant live
    wait_until expect_run_state "$(job_run second)" overdue
    job_sweep first --enforce --settle 0
    expect_swept 0 nobodys=DELETED live=KEPT_LIVE
}

@test "a run that was swept dry is still a peer" {
    job_begin first
    job_begin second
    job second spawn seconds
    job_sweep second
    job_sweep first --enforce --settle 0
    expect_swept 0 seconds=KEPT_PEER
}

@test "from another pid namespace every open run counts as live" {
    job_begin ci
    job ci spawn testing
    capture unshare --pid --fork --mount-proc sweepsafe reap --enforce --only testing --format json
    expect_swept 0 testing=KEPT_PEER
}

# A job, and a second one that it has started.
nested_jobs() {
    job_begin outer
    job outer job_begin inner
}

@test "a nested run removes its own, and spares what the run around it made" {
    nested_jobs
    job outer spawn outers
    job inner spawn inners
    job_sweep inner --enforce --settle 0
    expect_swept 0 inners=DELETED outers=KEPT_PEER
}

@test "an outer run spares what a live nested run made" {
    nested_jobs
    job outer spawn outers
    job inner spawn inners
    job_sweep outer --enforce --settle 0
    expect_swept 0 outers=DELETED inners=KEPT_PEER
}

@test "what a nested run kept is not the outer run's own" {
    nested_jobs
    job inner spawn kept
    job outer spawn leak
    probe_drop_in inners 'command = echo kept'
    job_sweep inner --enforce
    expect_swept 0 kept=KEPT_LIVE
    job_kill inner
    rm /etc/sweepsafe/conf.d/inners.conf
    job_sweep outer --enforce
    expect_swept 0 kept=KEPT_YOUNG leak=DELETED
    expect_reason kept nested
}

@test "an id that a nested run has removed may be the outer run's next" {
    nested_jobs
    job inner spawn fixed
    job_sweep inner --enforce
    expect_swept 0 fixed=DELETED
    job_kill inner
    job outer spawn fixed
    spawn theirs
    job_sweep outer --enforce
    expect_swept 0 fixed=DELETED theirs=KEPT_YOUNG
}

# expect_outer_waits OWNER: a run of OWNER without a watcher may have made anything since it opened.
expect_outer_waits() {
    without_fanotify sweepsafe snapshot --owner "$1"
    job outer spawn during
    job_sweep outer --enforce --settle 0
    expect_swept 0 before=DELETED during=KEPT_PEER
}

@test "a nested run without a watcher holds what the outer run makes in its time" {
    job_begin outer
    job outer spawn before
    job_sh outer 'sleep infinity & echo $! >child'
    expect_outer_waits "$(<child)"
}

@test "a nested run without a watcher is known as nested when its owner is a daemon" {
    job_begin outer
    job outer spawn before
    expect_outer_waits "$(job outer detach sleep infinity)"
}

@test "a run without a watcher holds what another run with the same owner makes in its time" {
    job_begin outer
    job outer spawn before
    expect_outer_waits "$(job_pid outer)"
}

@test "a nested run with no scope leaves what it makes to the run around it" {
    job_begin outer
    write_file lanes-only.conf <<<'[policy]'
    job outer detach sweepsafe run --config lanes-only.conf -- sh -c ': >started; exec sleep infinity'
    wait_until test -e started
    job outer spawn leak
    spawn theirs
    job_sweep outer --enforce
    expect_swept 0 leak=DELETED theirs=KEPT_PEER
}

@test "of two live runs with the same owner, the second to sweep removes their work" {
    job_begin runner --name first
    job runner spawn before
    job_begin runner --name second
    job runner spawn shared
    sweep_of "$(run_named first)" --enforce
    expect_swept 0 before=DELETED shared=KEPT_PEER
    sweep_of "$(run_named second)" --enforce
    expect_swept 0 shared=DELETED
}

@test "the later of two runs with the same owner spares their work too" {
    job_begin runner --name first
    job_begin runner --name second
    job runner spawn shared
    sweep_of "$(run_named second)" --enforce --settle 0
    expect_swept 0 shared=KEPT_PEER
}

@test "a named run spans steps that share no environment" {
    job_start runner
    job_sh runner 'bash -c "sweepsafe snapshot --name job-42 --owner $$; true"'
    job_sh runner '(spawn leak)'
    spawn theirs
    capture job runner env -i /usr/local/bin/sweepsafe sweep --run job-42 --enforce --format json
    expect_swept 0 leak=DELETED theirs=KEPT_YOUNG
}

@test "a name is refused while its run is live, and then means the newest run" {
    job_begin first --name nightly
    for name in nightly "$(job_run first)"; do
        capture sweepsafe snapshot --name "$name"
        expect_refusal 1 'already goes by'
    done
    job_kill first
    job_begin second --name nightly
    sweep_of nightly
    expect_json --arg run "$(job_run second)" '.run == $run'
}

@test "six jobs that sweep at once each remove just their own, and no agent twice" {
    write_script hook "mkdir $SCRATCH/hooked-\$SWEEPSAFE_ID && sleep 0.02"
    configure "scope.on_remove=$PWD/hook"
    for n in {1..6}; do job_begin "job$n"; done
    spawn spawning
    for n in {1..6}; do job "job$n" spawn "a$n" "b$n"; done
    for n in {1..6}; do job_send "job$n" 'sweepsafe sweep --enforce --format json'; done
    for n in {1..6}; do
        capture job_wait "job$n"
        expect_swept 0 {a,b}"$n=DELETED" 'spawning=KEPT_PEER|KEPT_YOUNG'
        expect_json '[.agents[] | select(.verdict == "DELETED")] | length == 2'
    done
}
