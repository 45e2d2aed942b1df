#!/usr/bin/env bats
# What the job made may hold other people's work, or the only copy of something older.
# shellcheck disable=SC2016,SC2154 # jobs expand their own variables; capture sets $stderr

load ../host/removal-bats
load scenes

# Every test also leaks /tmp/tmp.Xk3PqLm9Za, which nobody else would come upon, and expects it to go.
begin() {
    job_begin ci --strays all
    job_sh ci 'mkdir -m 700 /tmp/tmp.Xk3PqLm9Za; mkdir -p /tmp/tmp.Xk3PqLm9Za/a/b'
}

swept() {
    job_sweep ci --enforce
    expect_absent /tmp/tmp.Xk3PqLm9Za
}

@test "a tree that is all the job's work goes, however deep and however slowly it grew" {
    begin
    job_sh ci 'mkdir -p /tmp/mine/a/b; sleep 0.3; mkdir -p /tmp/mine/a/b/c/d; sleep 0.3
        echo x >/tmp/mine/a/b/c/d/e; mv /tmp/mine/a /tmp/mine/z; sleep 0.3; mkdir /tmp/mine/z/b/c/d/f
        echo y >>/tmp/mine/z/b/c/d/e; chown -R nobody /tmp/mine/z'
    swept
    expect_stray tmp /tmp/mine DELETED
}

@test "a tree stays that somebody else wrote to, at any depth and in any way" {
    begin
    job_sh ci 'for name in append deep moved link open clean; do
        mkdir -p /tmp/$name/a/b; echo mine >/tmp/$name/a/b/log; done; mv /tmp/moved/a /tmp/moved/z'
    watcher_catch_up ci
    echo theirs >>/tmp/append/a/b/log
    mkdir /tmp/deep/a/b/theirs
    echo theirs >/tmp/moved/z/b/theirs
    ln -s /etc/passwd /tmp/link/a/theirs
    exec {held}>>/tmp/open/a/b/log
    echo theirs >&"$held"
    cat /tmp/clean/a/b/log
    swept
    for name in append deep moved link open; do expect_stray tmp "^/tmp/$name" KEPT_UNPROVED 'had a hand'; done
    expect_present /tmp/{append,open}/a/b/log /tmp/{deep/a/b,moved/z/b}/theirs
    expect_absent /tmp/clean
}

@test "a name that only looks random, and a write through a mapping, cost nobody their work" {
    begin
    job_sh ci 'mkdir -p /tmp/e2eTests/out; echo mine >/dev/shm/mapped'
    watcher_catch_up ci
    echo theirs >/tmp/e2eTests/out/theirs
    python3 -c 'import mmap; file = open("/dev/shm/mapped", "r+"); mmap.mmap(file.fileno(), 0)[:4] = b"them"'
    swept
    expect_present /tmp/e2eTests/out/theirs /dev/shm/mapped
}

@test "what came before a late watcher could watch keeps a tree, and the report says why" {
    begin
    watcher_pause ci
    job ci mkdir -p /tmp/shared/a /tmp/prompt/a
    job ci touch /tmp/log
    sleep 0.3
    echo theirs | tee -a /tmp/shared/a/theirs /tmp/log
    job ci touch /tmp/tmp.Xk3PqLm9Za/a/late
    watcher_resume ci
    swept
    expect_stray tmp /tmp/shared KEPT_UNPROVED 'before the run.s watcher could watch'
    expect_present /tmp/shared/a/theirs /tmp/log
    expect_absent /tmp/prompt
}

@test "another user's file keeps a directory that all may write, however soon it came" {
    begin
    watcher_pause ci
    job ci mkdir -m 777 /tmp/shared
    setpriv --reuid nobody touch /tmp/shared/theirs
    watcher_resume ci
    swept
    expect_present /tmp/shared/theirs
}

@test "lost events void the proof of all that others could have found, and the report says so" {
    begin
    job ci mkdir /tmp/shared
    watcher_catch_up ci
    watcher_pause ci
    seq -f /tmp/flood%g 17000 | xargs mkdir
    mkdir /tmp/shared/theirs
    watcher_resume ci
    seq -f /tmp/flood%g 17000 | xargs rmdir
    swept
    expect_stray tmp /tmp/shared KEPT_UNPROVED 'lost events'
    expect_note 'lost events'
    expect_present /tmp/shared/theirs
}

@test "a tmpfs stays that somebody else wrote to, or that holds an older file" {
    echo precious >/etc/site.conf
    touch --date yesterday /etc/site.conf
    begin
    job_sh ci 'for name in written older clean; do mkdir /tmp/$name; mount -t tmpfs t /tmp/$name
        mkdir /tmp/$name/a; echo mine >/tmp/$name/a/log; done; mv /etc/site.conf /tmp/older/a'
    job_sweep ci
    echo theirs >>/tmp/written/a/log
    swept
    expect_stray mount /tmp/older KEPT_PROTECTED 'only copy'
    expect_present /tmp/written/a/log /tmp/older/a/site.conf
    expect_absent /tmp/clean
}

@test "only what the job wrote itself leaves the quarantine after an hour" {
    for name in one two three; do echo precious >/run/$name.conf; done
    touch --date yesterday /run/{one,two,three}.conf
    begin
    job_sh ci 'mkdir /tmp/moved /tmp/edited /tmp/written; echo x >/tmp/written/log
        mv /run/one.conf /tmp/moved; mv /run/two.conf /tmp/edited; echo more >>/tmp/edited/two.conf
        spawn plain stash; mv /run/three.conf /home/bunker-stash'
    swept
    gone plain stash
    after 120 sweepsafe reap --enforce --quiet
    for id in tmp:/tmp/moved tmp:/tmp/edited stash; do sweepsafe restore "$id"; done
    expect_present /tmp/moved/one.conf /tmp/edited/two.conf /home/bunker-stash/three.conf
    for id in tmp:/tmp/written plain; do capture sweepsafe restore "$id"; done
    expect_absent /tmp/written /home/bunker-plain/.bashrc
}

@test "a segment stays that an outsider used last, though it has let go" {
    build_program attacher
    begin
    read -r theirs mine < <(job_sh ci 'ipcmk --shmem 4096; ipcmk --shmem 4096' | grep -o '[0-9]*$' | xargs)
    stop "$(start_program attacher "$theirs")"
    job_sh ci "timeout 0.2 attacher $mine || :"
    swept
    expect_stray ipc "^shm $theirs$" KEPT_UNPROVED
    expect_stray ipc "^shm $mine$" DELETED
}

@test "an account or a group that the job only renamed and renumbered stays" {
    useradd --home-dir /nonexistent svc
    groupadd team
    begin
    job_sh ci 'usermod --login svc2 --uid 3000 svc; groupmod --new-name team2 --gid 3100 team'
    watcher_catch_up ci
    job ci useradd --home-dir /nonexistent leak
    swept
    id svc2
    getent group team2
    expect_stray account ^leak DELETED
}

@test "what a dead run's server writes as reap ends it is the run's, and an outsider's append is not" {
    write_script database 'trap "sleep 0.05; echo saved >$1/last; exit" TERM' ': >$1/ready' 'sleep infinity & wait'
    begin
    job_sh ci 'for name in mine shared; do mkdir /tmp/$name; : >/tmp/$name/log
        (cd / && detach $SCRATCH/database /tmp/$name); wait_until test -e /tmp/$name/ready; done'
    job_dies ci
    sleep 0.05
    echo theirs >>/tmp/shared/log
    reap --enforce
    expect_absent /tmp/mine /tmp/tmp.Xk3PqLm9Za
    expect_present /tmp/shared/log /tmp/shared/last
}

@test "an append in the moments after the watcher was killed keeps a tree" {
    begin
    job_sh ci 'for name in mine shared; do mkdir /tmp/$name; echo mine >/tmp/$name/log; done'
    watcher_catch_up ci
    watcher_kill ci
    sleep 0.05
    echo theirs >>/tmp/shared/log
    swept
    expect_absent /tmp/mine
    expect_present /tmp/shared/log
}

@test "a file is the job's though its maker closes it long after the watcher saw it appear" {
    job_begin ci --strays tmp
    job ci bash -c 'exec 3>/tmp/slow; sleep 0.5; exec 3>&-'
    job_sweep ci --enforce
    expect_stray tmp slow DELETED
}
