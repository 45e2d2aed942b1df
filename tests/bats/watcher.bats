#!/usr/bin/env bats
# Who made it: the writes that make an agent the run's own, and those that void the proof.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# expect_unproved ID REASON: the job makes a leak, which goes, while ID has to wait.
expect_unproved() {
    local parts
    parts=$(parts_of "$1")
    job ci spawn leak
    job_sweep ci --enforce
    expect_report 0 "$1=KEPT_YOUNG" leak=DELETED
    expect_reason "$1" "$2"
    gone leak
    expect_equal "$(parts_of "$1")" "$parts"
}

@test "hundreds of short-lived writers are all told from an outsider's" {
    job_begin ci
    job_send ci 'for n in {1..200}; do mkdir /run/bunker/ours-$n; done'
    for n in {1..100}; do mkdir "/run/bunker/theirs-$n"; done
    job_wait ci
    job_sweep ci --enforce
    expect_report 0
    expect_equal "$(echo /run/bunker/*)" "$(printf '%s\n' /run/bunker/theirs-{1..100} | sort | xargs)"
}

@test "the owner's own writes, and those of a daemon of its that has exited, are the run's" {
    job_begin ci
    job_sh ci 'echo key >/etc/bunkerd/ssh/direct'
    stop "$(job_daemon ci 'spawn daemonised')"
    spawn theirs
    expect_unproved theirs 'made by another process'
    gone direct daemonised
}

@test "a job that is not root owns what it makes through sudo" {
    sudoer runner
    job_start ci runner
    job_sh ci 'sudo sweepsafe snapshot --name job >/dev/null; SWEEPSAFE_RUN=job'
    spawn theirs
    expect_unproved theirs 'made by another process'
}

@test "a child that the owner had before the snapshot is not the run's" {
    job_start ci
    mkfifo go
    job_sh ci '(read -r <go; spawn early) & child=$!'
    job_begin ci
    job_sh ci 'echo >go; wait $child'
    expect_unproved early 'made by another process'
}

@test "a writer that still runs may be in mid-spawn, until it exits" {
    job_begin ci
    maker=$(job_daemon ci 'echo key >/etc/bunkerd/ssh/tenant')
    job_sweep ci
    expect_report 0 tenant=KEPT_YOUNG
    expect_reason tenant "process $maker .*mid-spawn"
    stop "$maker"
    job_sweep ci
    expect_report 0 tenant=WOULD_DELETE
}

@test "a writer's ancestor that still runs may be in mid-spawn" {
    job_begin ci
    maker=$(job_daemon ci 'bash -c "mkdir /run/bunker/tenant; true"')
    expect_unproved tenant "process $maker "
}

@test "a maker is remembered through thousands of forks" {
    job_begin ci
    maker=$(job_daemon ci 'for n in {1..4200}; do (:); done; mkdir /run/bunker/tenant')
    expect_unproved tenant "process $maker "
}

@test "a daemon of the job that made only the account may be in mid-spawn" {
    job_begin ci
    maker=$(job_daemon ci 'useradd bunker-tenant')
    job ci spawn_key tenant
    expect_unproved tenant "process $maker "
}

@test "the script that calls the sweep is not taken for a spawner" {
    job_begin ci
    spawn theirs
    capture job_sh ci '(spawn leak; sweepsafe sweep --enforce --format json; exit)'
    expect_swept 0 leak=DELETED theirs=KEPT_YOUNG
}

@test "a key that an outsider rewrites voids the proof, even if the job writes it last" {
    job_begin ci
    job ci spawn reused
    spawn_key reused
    job ci spawn_key reused
    expect_unproved reused 'another process wrote to it as well'
}

@test "a key that an outsider holds open and writes to voids the proof" {
    job_begin ci
    job ci spawn reused
    exec 5>>/etc/bunkerd/ssh/reused
    echo more >&5
    job ci spawn_key reused
    expect_unproved reused 'another process'
}

@test "a key that an outsider renames into place, or chowns, voids the proof" {
    job_begin ci
    job ci spawn renamed chowned
    echo new >/etc/bunkerd/ssh/.new
    mv /etc/bunkerd/ssh/{.new,renamed}
    chown nobody /etc/bunkerd/ssh/chowned
    expect_unproved renamed 'another process'
    expect_swept 0 chowned=KEPT_YOUNG
}

@test "a key that is written through a hard link elsewhere voids the proof" {
    job_begin ci
    job_sh ci 'spawn linked; ln /etc/bunkerd/ssh/linked /root/link'
    watcher_catch_up ci
    # A change shows in the key's ctime, which moves in ticks.
    sleep 0.02
    echo new >/root/link
    expect_unproved linked 'nobody was seen to write /etc/bunkerd/ssh/linked last'
}

@test "a key that the job renames or links into place is its own, and the other name stays" {
    echo shared >/root/master-key
    job_begin ci
    job_sh ci 'cd /etc/bunkerd/ssh; echo key >.new; mv .new renamed; ln /root/master-key linked'
    job_sweep ci --enforce
    expect_swept 0 renamed=DELETED linked=DELETED
    expect_equal "$(</root/master-key)" shared
}

@test "one part that an outsider adds or replaces voids the proof" {
    job_begin ci
    job_sh ci 'spawn_user joint; spawn_key joint; spawn replaced'
    spawn_rundir joint
    rmdir /run/bunker/replaced
    spawn_rundir replaced
    expect_unproved joint 'another process wrote to it as well'
    expect_swept 0 replaced=KEPT_YOUNG
}

@test "an outsider's work inside a directory, or reading of a key, voids nothing" {
    configure 'scope.rundir+=/etc/bunkerd/ssh/{id}.d'
    job_begin ci
    job_sh ci 'spawn used; mkdir /etc/bunkerd/ssh/used.d'
    touch /run/bunker/used/log /home/bunker-used/log /etc/bunkerd/ssh/used.d
    cat /etc/bunkerd/ssh/used
    spawn theirs
    expect_unproved theirs 'made by another process'
    gone used
}

@test "an account with no other part is never proved, since no event names its row" {
    job_begin ci
    job ci useradd bunker-bare
    expect_unproved bare 'nobody was seen to make it'
}

@test "an outsider's account is not the run's because the job gave it a key" {
    job_begin ci
    useradd bunker-theirs
    watcher_catch_up ci
    job_sh ci 'spawn_key theirs; mkdir /home/bunker-theirs'
    expect_unproved theirs 'another process'
}

@test "when both wrote to passwd, only the making of its home proves an account" {
    job_begin ci
    watcher_pause ci
    useradd bunker-theirs
    job_sh ci 'spawn_key theirs; spawn ours'
    watcher_resume ci
    expect_unproved theirs 'another process may have made its account'
    gone ours
}

@test "an account that an outsider gives another uid is no longer the run's" {
    job_begin ci
    job ci spawn reused
    watcher_catch_up ci
    usermod --uid 5000 bunker-reused
    watcher_catch_up ci
    expect_unproved reused 'another process'
}

@test "an account whose row an outsider edits is no longer the run's" {
    job_begin ci
    job ci spawn adopted
    watcher_catch_up ci
    usermod --comment tenant bunker-adopted
    watcher_catch_up ci
    expect_unproved adopted 'another process'
}

@test "an older account that the job renames into the scope is not the run's" {
    useradd veteran
    job_begin ci
    job_sh ci 'usermod --login bunker-veteran veteran; spawn_key veteran'
    watcher_catch_up ci
    expect_unproved veteran 'another process may have made its account'
}

@test "an older account is not the run's though the job moves its home into the scope too" {
    useradd --create-home veteran
    job_begin ci
    job_sh ci 'usermod --login bunker-veteran --home /home/bunker-veteran --move-home veteran; spawn_key veteran'
    watcher_catch_up ci
    expect_unproved veteran 'another process may have made its account'
}

@test "an account that shares an older one's uid is in doubt, even once that one has gone" {
    useradd --uid 1700 veteran
    job_begin ci
    job_sh ci 'useradd --non-unique --uid 1700 bunker-twin; spawn_key twin'
    watcher_catch_up ci
    job ci userdel veteran
    watcher_catch_up ci
    expect_unproved twin 'another process may have made its account'
}

@test "an account with no home is in doubt after outsiders' writes that may have made it again" {
    job_begin ci
    job_sh ci 'useradd --uid 1700 bunker-again; spawn_key again'
    watcher_catch_up ci
    watcher_pause ci
    userdel bunker-again
    useradd --uid 1700 bunker-again
    watcher_resume ci
    watcher_catch_up ci
    expect_unproved again 'another process'
}

@test "scope directories may appear after the snapshot" {
    rm -r /etc/bunkerd /run/bunker
    job_begin ci
    mkdir -p /etc/bunkerd/ssh /run/bunker
    watcher_catch_up ci
    spawn theirs
    expect_unproved theirs 'made by another process'
}

@test "a new directory is watched without waiting for a sweep" {
    rm -r /etc/bunkerd
    job_begin ci
    mkdir -p /etc/bunkerd/ssh
    mark=$(printf 'fanotify ino:%x ' "$(stat --format %i /etc/bunkerd/ssh)")
    wait_until grep -rq "$mark" "/proc/$(watcher_of ci)/fdinfo"
    spawn_key theirs
    expect_unproved theirs 'made by another process'
}

@test "what a new directory already holds counts for neither side" {
    rmdir /run/bunker
    job_begin ci
    job_sh ci 'mkdir -p /run/staged/{found,keyed}; mv /run/staged /run/bunker; spawn_key keyed'
    watcher_catch_up ci
    expect_unproved found 'nobody was seen to make it'
    gone keyed
}

@test "a change of mode by the job does not make a key its own" {
    job_begin ci
    write_file /etc/bunkerd/staged/found <<<key
    mv --no-target-directory /etc/bunkerd/{staged,ssh}
    watcher_catch_up ci
    job ci chmod 600 /etc/bunkerd/ssh/found
    expect_unproved found 'nobody was seen to make it'
}

@test "a scope directory that is replaced is watched anew, and the old one no more" {
    job_begin ci
    mv /run/bunker /run/bunker.old
    mkdir -p /run/staged/theirs
    mv /run/staged /run/bunker
    watcher_catch_up ci
    job ci mkdir /run/bunker.old/theirs
    expect_unproved theirs 'nobody was seen to make it'
    [[ -d /run/bunker.old/theirs ]]
}

@test "a scope directory that is mounted over is watched anew" {
    job_begin ci
    mount -t tmpfs fresh /run/bunker
    watcher_catch_up ci
    mkdir /run/bunker/theirs
    expect_unproved theirs 'made by another process'
}

@test "a scope directory behind a symbolic link is watched" {
    mv /run/bunker /run/real
    ln -s real /run/bunker
    job_begin ci
    mkdir /run/real/theirs
    expect_unproved theirs 'made by another process'
}

@test "an outsider that gets the pid of one of the job's processes is an outsider" {
    job_begin ci
    job_sh ci "$(declare -f with_pid); with_pid 5000 mkdir /run/bunker/ours"
    # Each dry sweep is a round of the watcher, which distrusts a pid for two after its exit.
    for _ in 1 2 3; do watcher_catch_up ci; done
    with_pid 5000 mkdir /run/bunker/theirs
    expect_unproved theirs 'made by another process'
    gone ours
}

@test "an outsider's write is not the job's because the job got its pid next" {
    job_begin ci
    watcher_pause ci
    with_pid 5000 mkdir /run/bunker/theirs
    job_sh ci "$(declare -f with_pid); with_pid 5000 true"
    watcher_resume ci
    expect_unproved theirs 'another process'
}

@test "a process that gets a maker's pid is not that maker" {
    job_begin ci
    maker=$(job_daemon ci 'spawn ours')
    watcher_catch_up ci
    stop "$maker"
    sleep_with_pid "$maker"
    spawn theirs
    expect_unproved theirs 'made by another process'
    gone ours
}

@test "a process that gets the owner's pid is not the owner" {
    job_begin ci
    job ci spawn leak
    owner=$(job_pid ci) watcher=$(watcher_of ci)
    watcher_pause ci
    job_kill ci
    with_pid "$owner" bash -c 'mkdir /run/bunker/child; echo key >/etc/bunkerd/ssh/itself'
    kill -CONT "$watcher"
    wait_until process_ended "$watcher"
    reap --enforce
    expect_report 0 child=KEPT_YOUNG itself=KEPT_YOUNG leak=DELETED
    expect_parts child rundir
    expect_parts itself key
}

@test "as process 1 of a pid namespace, run keeps its watcher to the end" {
    tenant neighbour
    write_script suite 'set -e' "source $HARNESS/lib/host.bash" \
        '[[ $(</proc/1/comm) == sweepsafe ]]' 'spawn leak'
    capture unshare --pid --fork --mount-proc \
        sweepsafe run --enforce --format json --output report -- ./suite
    expect_status 0
    output=$(<report)
    expect_swept 0 leak=DELETED neighbour=KEPT_LIVE
    expect_reason leak 'made by this run'
    # A watcher that was ended early leaves its proofs behind, but draws a note.
    expect_json '.notes == []'
    intact neighbour
}
