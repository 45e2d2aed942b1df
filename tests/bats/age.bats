#!/usr/bin/env bats
# Age is a proven lower bound. The sleeps here are the time that has to pass.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# expect_younger ID OTHER: ID has longer to wait. Tests make it first, so that only a renewal can.
expect_younger() {
    expect_report 0 "$1=KEPT_YOUNG" "$2=KEPT_YOUNG"
    (($(agent_field "$1" due_in_seconds) > $(agent_field "$2" due_in_seconds))) ||
        fail_with_output "want $1 to be younger than $2"
}

@test "somebody else's orphan goes once it is older than settle" {
    configure policy.settle=300ms
    job_begin ci
    spawn orphan
    tenant live
    job_sweep ci --settle 20m
    expect_report 0 orphan=KEPT_YOUNG
    sleep 0.4
    job_sweep ci --enforce
    expect_swept 0 orphan=DELETED live=KEPT_LIVE
    expect_reason orphan 'past settle'
}

@test "settle is twenty minutes unless it is set" {
    job_begin ci
    spawn spawning
    job_sweep ci
    expect_json '.agents[0].due_in_seconds | . > 1140 and . <= 1200'
}

@test "age counts from the newest part" {
    job_begin ci
    spawn rekeyed extended idle
    watcher_catch_up ci
    sleep 1.2
    spawn_key rekeyed
    touch /etc/bunkerd/ssh/extended.pub
    job_sweep ci
    expect_younger rekeyed idle
    expect_younger extended idle
}

@test "without a watcher, age comes from the newest date of the parts" {
    job_begin_under ci without_fanotify
    spawn rekeyed idle
    sleep 1.2
    spawn_key rekeyed
    job_sweep ci
    expect_younger rekeyed idle
}

@test "an account with no file of its own ages from its first sighting" {
    job_begin_under ci without_fanotify
    useradd bunker-bare
    useradd bunker-keyed
    spawn_key keyed
    spawn dated
    sleep 0.4
    job_sweep ci --settle 300ms
    expect_report 0 bare=KEPT_YOUNG keyed=KEPT_YOUNG dated=WOULD_DELETE
    sleep 0.4
    job_sweep ci --settle 300ms
    expect_report 0 bare=WOULD_DELETE keyed=WOULD_DELETE
}

@test "old dates on a new agent's files do not age it" {
    job_begin_under ci without_fanotify
    spawn copied
    touch --date '2 years ago' /home/bunker-copied /etc/bunkerd/ssh/copied /run/bunker/copied
    job_sweep ci --enforce
    expect_swept 0 copied=KEPT_YOUNG
}

@test "a directory that is moved into the scope is as young as the move" {
    job_begin_under ci without_fanotify
    mkdir /run/staged /run/bunker/idle
    sleep 1.2
    mv /run/staged /run/bunker/moved
    job_sweep ci
    expect_younger moved idle
}

@test "a mount on a part hides its dates, so it ages from its first sighting" {
    job_begin_under ci without_fanotify
    mkdir /run/bunker/{covered,plain}
    mount -t tmpfs share /run/bunker/covered
    sleep 0.4
    job_sweep ci --settle 300ms
    expect_report 0 covered=KEPT_YOUNG plain=WOULD_DELETE
}

@test "old things that a mount brings into view count as there before the run" {
    mkdir -p /srv/volume/old
    sleep 1.2
    job_begin ci
    mount --bind /srv/volume /run/bunker
    mkdir /run/bunker/new
    job_sweep ci --enforce --settle 0
    expect_report 0 old=KEPT_SNAPSHOT new=DELETED
    expect_reason old 'older than the run'
    expect_equal "$(ls /srv/volume)" old
}

@test "the time that a probe takes to answer adds nothing to age" {
    job_begin ci
    began=$EPOCHSECONDS
    spawn spawning
    during_next_probe 'echo $EPOCHSECONDS >$SCRATCH/asked; sleep 3'
    job_sweep ci
    age=$((1200 - $(agent_field spawning due_in_seconds)))
    ((age <= $(<asked) - began + 1))
}

@test "a step of the date ages nothing in a sweep" {
    job_begin_under ci without_fanotify
    spawn spawning
    for step in +30d -30d; do
        capture with_date "$step" sweepsafe sweep --run "$(job_run ci)" --format json
        expect_report 0 spawning=KEPT_YOUNG
        expect_json --arg month "$(with_date "$step" date -u +%Y-%m)" '.time | startswith($month)'
    done
}

@test "a step of the date ages no orphan and ends no run" {
    spawn orphan
    reap
    job_begin ci
    job ci spawn testing
    capture with_date +30d sweepsafe reap --enforce --format json
    expect_swept 0 orphan=KEPT_YOUNG testing=KEPT_PEER
}

@test "a spawn that is still writing is as young as its last write" {
    job_begin_under ci without_fanotify
    mkdir -p /run/bunker/{working,idle}/a/b
    sleep 2.1
    touch /run/bunker/working/a/b/log
    job_sweep ci --settle 2s
    expect_report 0 working=KEPT_YOUNG idle=WOULD_DELETE
}

@test "under probes = none, work deep inside a directory renews its age" {
    configure probe= policy.probes=none
    job_begin ci
    mkdir -p /run/bunker/{working,idle}/a/b
    touch /run/bunker/{working,idle}/a/b/log
    watcher_catch_up ci
    sleep 2.1
    echo more >>/run/bunker/working/a/b/log
    job_sweep ci --settle 2s
    expect_report 0 working=KEPT_YOUNG idle=WOULD_DELETE
}

@test "under probes = none, the run's own goes at once and the rest waits" {
    configure probe= policy.probes=none
    spawn existing
    job_begin ci
    job ci spawn leak
    spawn spawning
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED spawning=KEPT_YOUNG existing=KEPT_SNAPSHOT
    expect_reason leak 'there are no probes'
}

@test "under probes = none, a tree that cannot be read has no known age" {
    useradd --create-home dev
    as_user dev mkdir -p /home/dev/work/{open,shut}/inner
    chmod 0 /home/dev/work/shut/inner
    configure scope= 'scope.rundir=/home/dev/work/{id}' probe= policy.probes=none
    capture as_user dev sweepsafe reap --format json
    expect_report 3 shut=KEPT_UNSURE open=KEPT_YOUNG
    expect_reason shut 'last active'
}

@test "a step of the date does not make a new agent as old as its run" {
    tenant neighbour
    job_begin_under ci without_fanotify
    sql 'UPDATE run SET started_ms = started_ms - 120000, started_wall_ms = started_wall_ms - 120000'
    spawn spawning
    capture with_date +30d sweepsafe sweep --run "$(job_run ci)" --format json --settle 1m
    expect_report 0 spawning=KEPT_YOUNG
    intact neighbour
}
