#!/usr/bin/env bats
# reap watches an orphan before it removes it, and spares what a daemon may have forgotten.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# Two orphans, which a first pass has seen. CHANGEs are as for `configure`.
two_orphans() {
    configure "$@"
    spawn subject control
    reap
}

# An hour after the first pass, only the control has been watched for long enough.
expect_watch_restarted() {
    reap_after 61 --enforce
    expect_swept 0 subject=KEPT_YOUNG control=DELETED
}

@test "an orphan goes once it has been watched for an hour, and dry passes count" {
    tenant live
    two_orphans
    expect_swept 0 subject=KEPT_YOUNG live=KEPT_LIVE
    reap_after 58 --enforce
    expect_swept 0 subject=KEPT_YOUNG
    expect_reason subject 'can take it in .*orphan_after'
    expect_json '.agents[0].due_in_seconds | . > 60 and . <= 120'
    reap_after 61 --enforce
    expect_swept 0 {subject,control}=DELETED live=KEPT_LIVE
}

@test "however old an orphan is, the first pass only starts the watch" {
    configure policy.settle=0 policy.orphan_after=0
    spawn orphan
    reap_after 100000 --enforce
    expect_swept 0 orphan=KEPT_YOUNG
    spawn newer
    reap_after 100001 --enforce
    expect_swept 0 orphan=DELETED newer=KEPT_YOUNG
}

@test "the watch is never shorter than settle" {
    two_orphans policy.orphan_after=1m
    reap_after 19 --enforce
    expect_swept 0 subject=KEPT_YOUNG
    reap_after 21 --enforce --settle 30m
    expect_swept 0 subject=KEPT_YOUNG
    reap_after 21
    expect_swept 0 subject=WOULD_DELETE
}

@test "--settle 0 does not shorten the watch" {
    two_orphans
    reap --enforce --settle 0
    expect_swept 0 subject=KEPT_YOUNG
}

@test "an audit, a snapshot and a sweep do not start the watch" {
    spawn control
    reap
    spawn subject
    sweepsafe audit
    job_begin ci
    job_sweep ci --enforce
    expect_watch_restarted
}

@test "a pass that finds it listed restarts the watch" {
    two_orphans
    lists bunker-subject
    reap
    lists
    expect_watch_restarted
}

@test "a snapshot that finds it listed restarts the watch" {
    two_orphans
    lists subject
    job_begin ci
    lists
    job_dies ci
    expect_watch_restarted
}

@test "a pass that finds it named outside match restarts the watch" {
    two_orphans
    spawn named
    reap
    probe_drop_in x 'command = echo running subject bunker-named' 'match = ^(running) '
    reap
    rm /etc/sweepsafe/conf.d/x.conf
    expect_watch_restarted
    expect_swept 0 named=KEPT_YOUNG
}

@test "a pass with a failed probe restarts the watch" {
    two_orphans
    bunker_mode down
    reap
    bunker_mode healthy
    reap_after 61 --enforce
    expect_swept 0 subject=KEPT_YOUNG
    reap_after 122
    expect_swept 0 subject=WOULD_DELETE
}

@test "a pass with no probe at all does not count" {
    two_orphans probe=
    configure
    reap_after 61 --enforce
    expect_swept 0 subject=KEPT_YOUNG
}

@test "a pass in which every probe has retired does not count" {
    two_orphans probe.pid=30000
    configure
    reap_after 61 --enforce
    expect_swept 0 subject=KEPT_YOUNG
}

@test "a rewritten key restarts the watch" {
    two_orphans
    spawn_key subject
    expect_watch_restarted
}

@test "a new part restarts the watch" {
    two_orphans
    touch /etc/bunkerd/ssh/subject.pub
    expect_watch_restarted
}

@test "a replaced directory restarts the watch" {
    two_orphans
    rmdir /run/bunker/subject
    spawn_rundir subject
    expect_watch_restarted
}

@test "an account that was seen to be gone is new when it returns with the same uid" {
    spawn control
    useradd bunker-bare --uid 5000
    reap
    userdel bunker-bare
    reap
    useradd bunker-bare --uid 5000
    reap_after 61 --enforce
    expect_report 0 bare=KEPT_YOUNG control=DELETED
    expect_parts bare user
}

@test "an id that reap has removed is new when it returns" {
    two_orphans
    useradd bunker-bare --uid 5000
    reap
    reap_after 61 --enforce --only bare
    useradd bunker-bare --uid 5000
    reap_after 62 --enforce
    expect_report 0 bare=KEPT_YOUNG control=DELETED
}

@test "work inside a directory restarts the watch under probes = none too" {
    two_orphans probe= policy.probes=none
    touch /run/bunker/subject/log
    expect_watch_restarted
}

@test "the watch goes on across a reboot, by uptime" {
    two_orphans
    reap_after 30
    # The new boot starts with the real uptime, which counts as well.
    read -r uptime _ </proc/uptime
    new_boot_id
    capture after $((-${uptime%.*} / 60)) sweepsafe reap --enforce --format json
    expect_swept 0 subject=KEPT_YOUNG
    capture after $((31 - ${uptime%.*} / 60)) sweepsafe reap --format json
    expect_swept 0 subject=WOULD_DELETE
}

@test "reap spares a live job's agents however long it has watched them" {
    configure policy.settle=0 policy.orphan_after=0
    spawn before
    job_begin ci
    job ci spawn testing
    spawn during
    reap
    reap --enforce
    expect_swept 0 testing=KEPT_PEER during=KEPT_PEER before=DELETED
}

@test "over max_delete no orphan goes, until the operator raises it" {
    two_orphans policy.max_delete=1
    tenant live
    reap_after 61 --enforce
    expect_swept 3 {subject,control}=KEPT_LIMIT
    reap_after 62 --enforce --max-delete 2
    expect_swept 0 {subject,control}=DELETED live=KEPT_LIVE
}

# A daemon lists two tenants, restarts, and forgets them. It never listed the orphan.
daemon_forgets() {
    configure "$@"
    tenant running stopped
    spawn orphan
    start_as running
    reap
    lists
    reap
}

@test "with spare_forgotten = running a forgotten agent stays while it has processes" {
    daemon_forgets policy.spare_forgotten=running
    reap_after 61 --enforce
    expect_swept 3 running=KEPT_BUSY stopped=DELETED orphan=DELETED
    expect_reason running 'forgotten.*spare_forgotten'
    expect_equal "$(process_count "$(uid_of running)")" 1
}

@test "by default a forgotten agent stays until --only names it" {
    daemon_forgets
    reap_after 61 --enforce
    expect_swept 3 running=KEPT_BUSY stopped=KEPT_BUSY orphan=DELETED
    expect_reason stopped 'listed it earlier'
    reap_after 62 --enforce --only running
    expect_swept 0 running=DELETED stopped=absent
}

@test "with spare_forgotten = never a forgotten agent is an orphan like any other" {
    daemon_forgets policy.spare_forgotten=never
    tenant live
    reap_after 61 --enforce
    expect_swept 0 {running,stopped,orphan}=DELETED live=KEPT_LIVE
}

@test "one listing at a snapshot makes an agent forgotten, and a new key does not undo it" {
    configure policy.spare_forgotten=always
    tenant subject
    spawn control
    job_begin ci
    job_dies ci
    lists
    spawn_key subject
    reap
    reap_after 61 --enforce
    expect_swept 3 subject=KEPT_BUSY
    expect_reason subject 'listed it earlier'
    expect_reason control 'forgotten this one too'
}

@test "a new agent with the name and uid of one that was listed is not forgotten" {
    configure policy.spare_forgotten=always
    tenant recurring kept
    reap
    lists kept
    uid=$(uid_of recurring)
    userdel bunker-recurring
    rm -r /home/bunker-recurring /etc/bunkerd/ssh/recurring /run/bunker/recurring
    spawn recurring -- --uid "$uid"
    reap
    lists
    reap
    reap_after 61 --enforce
    expect_swept 3 recurring=DELETED kept=KEPT_BUSY
}

@test "a bare account that was listed is forgotten too" {
    configure policy.spare_forgotten=always
    useradd bunker-bare
    lists bare
    reap
    lists
    reap
    reap_after 61 --enforce
    expect_report 3 bare=KEPT_BUSY
    expect_parts bare user
}

@test "a pass under another scope does not erase what is known of this one" {
    daemon_forgets policy.spare_forgotten=always
    CONFIG=other.conf configure scope= 'scope.rundir=/srv/work/{id}'
    reap --config other.conf
    reap_after 61 --enforce
    expect_swept 3 stopped=KEPT_BUSY orphan=DELETED
}

@test "a failed probe restarts the watch although another probe answers" {
    tenant neighbour
    probe_drop_in other 'command = echo nobody' 'empty = ^nobody$'
    spawn orphan
    reap
    bunker_mode down
    reap
    bunker_mode healthy
    reap_after 61 --enforce
    expect_swept 0 orphan=KEPT_YOUNG
    intact neighbour
}

@test "a run inside a private /tmp does not forget who was listed in the host's" {
    tenant neighbour
    configure scope.user= scope.key= 'scope.rundir=/tmp/ci-{id}' policy.settle=0 \
        policy.orphan_after=0 policy.spare_forgotten=always
    mkdir /tmp/ci-{forgotten,orphan}
    register forgotten
    reap
    lists neighbour
    sweepsafe run --private-tmp -- sweepsafe run -- true
    reap
    reap --enforce
    expect_report 3 forgotten=KEPT_BUSY
    expect_reason forgotten 'listed it earlier'
    expect_reason orphan 'forgotten this one too'
    test -d /tmp/ci-forgotten
    intact neighbour
}
