#!/usr/bin/env bats
# KEPT_PROTECTED and KEPT_BUSY. In each test one guard is all that keeps the agent.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# sweep_spares ID REASON: the job has made ID, and now makes a leak. Only the leak goes.
sweep_spares() {
    job ci spawn leak
    job_sweep ci --enforce
    expect_swept 0 "$1=KEPT_PROTECTED" leak=DELETED
    expect_reason "$1" "$2"
}

# Opens a run in which somebody else makes two agents that are due at once.
two_due_agents() {
    configure policy.settle=0
    job_begin ci
    spawn used idle
}

# hold SCRIPT: starts an outside process that runs SCRIPT and stays.
hold() {
    holder=$(detach bash -ec "$1; : >$SCRATCH/holding; exec sleep infinity")
    wait_until test -e holding
}

expect_only_idle_goes() {
    job_sweep ci --enforce
    expect_swept 3 used=KEPT_BUSY idle=DELETED
    expect_reason used "$1"
}

@test "protect matches an id" {
    configure 'scope.protect=demo-*'
    job_begin ci
    job ci spawn demo-1 my-demo-1
    sweep_spares demo-1 'protect = demo-\*'
    gone my-demo-1
}

@test "protect matches a user name, on any of its lines" {
    configure scope.protect=other 'scope.protect+=bunker-v[0-9]'
    job_begin ci
    job ci spawn v1
    sweep_spares v1 'protect = bunker-v'
}

@test "protect = * in a drop-in stops a run that is already open" {
    job_begin ci
    job ci spawn leak
    printf '[scope]\nprotect = *\n' | write_file /run/sweepsafe/conf.d/stop.conf
    job_sweep ci --enforce
    expect_swept 0 leak=KEPT_PROTECTED
    reap --enforce --only leak
    expect_swept 0 leak=KEPT_PROTECTED
}

@test "a restored agent is protected for keep_quarantine, and no longer" {
    configure policy.keep_quarantine=1h
    spawn back other
    reap --enforce --only back
    sweepsafe restore back
    reap_after 50 --enforce --only back
    expect_report 0 back=KEPT_PROTECTED
    expect_reason back 'restored.*keep_quarantine'
    expect_parts back user home key
    reap_after 61 --enforce --only back
    expect_swept 0 back=DELETED
    intact other
}

@test "a uid below min_uid is protected, and min_uid itself is not" {
    job_begin ci
    job ci spawn system -- --uid 999
    job ci spawn first -- --uid 1000
    sweep_spares system 'uid 999.*min_uid'
    gone first
}

@test "min_uid can be moved, but never lets uid 0 go" {
    configure policy.min_uid=0
    job_begin ci
    job ci spawn admin -- --non-unique --uid 0
    job ci spawn system -- --uid 500
    sweep_spares admin 'uid 0.*min_uid'
    gone system
}

@test "an account that shares its uid is protected, whichever came first" {
    useradd --uid 2000 earlier
    job_begin ci
    job ci spawn second -- --non-unique --uid 2000
    job ci spawn first -- --uid 3000
    job ci useradd --non-unique --uid 3000 later
    sweep_spares second 'shares uid 2000 with the account earlier'
    expect_swept 0 first=KEPT_PROTECTED
}

@test "an agent is protected while another account lives in its home or below" {
    job_begin ci
    job ci spawn shared above above-2
    useradd --no-create-home --home-dir /home/bunker-shared/ flatmate
    useradd --create-home --home-dir /home/bunker-above-2/guests/lodger lodger
    sweep_spares shared 'flatmate lives in /home/bunker-shared'
    expect_swept 0 above-2=KEPT_PROTECTED above=DELETED
}

@test "an account that lives in the home is found when /home is a link" {
    rmdir /home
    mkdir -p /srv/homes
    ln -s srv/homes /home
    job_begin ci
    job ci spawn shared
    useradd --no-create-home --home-dir /srv/homes/bunker-shared flatmate
    sweep_spares shared 'flatmate lives in /srv/homes/bunker-shared'
}

@test "a directory that holds the state is protected" {
    spawn holder other
    reap --enforce --only holder --only other --state-dir /run/bunker/holder/state
    expect_swept 0 holder=KEPT_PROTECTED other=DELETED
    expect_reason holder "sweepsafe's state"
}

@test "a directory that holds other agents' parts is protected" {
    configure 'scope.key+=/run/bunker/keys/{id}'
    job_begin ci
    job ci spawn keys
    sweep_spares keys "other agents' parts"
}

@test "the account in SUDO_USER is protected" {
    job_begin ci
    job ci spawn runner leak
    SUDO_USER=bunker-runner sweep_of "$(job_run ci)" --enforce
    expect_swept 0 runner=KEPT_PROTECTED leak=DELETED
    expect_reason runner 'called sweepsafe'
}

@test "the calling account is protected when SUDO_USER has been cleared" {
    job_begin ci
    job ci spawn runner leak
    write_file /etc/sudoers.d/runner 440 <<<'bunker-runner ALL=(ALL) NOPASSWD: ALL'
    capture as_user bunker-runner bash -c \
        'sudo env -u SUDO_USER sweepsafe sweep --run "$0" --enforce --format json; exit' "$(job_run ci)"
    expect_swept 0 runner=KEPT_PROTECTED leak=DELETED
}

# directory_server ERRNO: NSS knows bunker-remote, or fails with that error when asked for it.
directory_server() {
    mkdir -p /usr/local/lib
    cc -shared -fPIC "-DFAILURE=$1" -o /usr/local/lib/libnss_remote.so.2 "$HOST_LIB/programs/nss-remote.c"
    ldconfig -X /usr/local/lib
    sed -i 's/^passwd:.*/passwd: files remote/' /etc/nsswitch.conf
}

@test "the files of an account that only NSS knows are protected" {
    directory_server 0
    getent passwd bunker-remote
    job_begin ci
    job_sh ci 'mkdir /home/bunker-remote; spawn_key remote; spawn leak'
    job_sweep ci --enforce
    expect_report 0 remote=KEPT_PROTECTED leak=DELETED
    expect_reason remote NSS
    expect_parts remote home key
}

@test "a name that NSS cannot look up keeps its agent" {
    directory_server EIO
    mkdir /home/bunker-{remote,orphan}
    reap --enforce --only remote --only orphan
    expect_report 3 remote=KEPT_UNSURE orphan=DELETED
    expect_parts remote home
}

@test "a path that may be another agent's is left alone" {
    configure 'scope.id=[a-z.]+'
    mkdir /run/bunker/made.pub
    job_begin ci
    job_sh ci 'spawn made listed leak; touch /etc/bunkerd/ssh/{made,listed,leak}.pub'
    bunker_does 'echo "  listed.pub running"; echo "Total: 1 agents"'
    sed -i 's/^match = .*/match = ^  (\\S+)/' "$CONFIG"
    job_sweep ci --enforce
    expect_swept 3 made=KEPT_UNSURE listed=KEPT_UNSURE leak=DELETED
    expect_reason made "could also be agent made.pub's"
}

@test "an older process with the same uid holds the agent back, and is not signalled" {
    job_begin ci
    stranger=$(detach setpriv --reuid 4242 sleep infinity)
    # A process counts as the agent's if it is at most a second older.
    sleep 1.3
    job ci spawn heir -- --uid 4242
    job ci spawn leak
    job_sweep ci --enforce
    expect_swept 3 heir=KEPT_BUSY leak=DELETED
    expect_reason heir "process $stranger "
    stop "$stranger"
    job_sweep ci --enforce
    expect_swept 0 heir=DELETED
}

@test "an outsider's working directory holds an agent back until it leaves" {
    two_due_agents
    hold 'mkdir -p /run/bunker/used/a/b; cd /run/bunker/used/a/b'
    expect_only_idle_goes "process $holder .* uses /run/bunker/used"
    stop "$holder"
    job_sweep ci --enforce
    expect_swept 0 used=DELETED
}

@test "an outsider's open file in the home holds an agent back" {
    two_due_agents
    hold 'exec 5>/home/bunker-used/log'
    expect_only_idle_goes 'uses /home/bunker-used'
}

@test "an open file is known by its inode, whatever name it was opened by" {
    two_due_agents
    hold 'exec 5>/run/log; ln /run/log /run/bunker/used/log; rm /run/log'
    expect_only_idle_goes 'uses /run/bunker/used'
}

@test "a directory of the same name in another mount namespace is not a use" {
    two_due_agents
    detach unshare --mount bash -ec 'mount -t tmpfs other /run/bunker; mkdir /run/bunker/idle
        cd /run/bunker/idle; : >$SCRATCH/elsewhere; exec sleep infinity'
    wait_until test -e elsewhere
    hold 'cd /run/bunker/used'
    expect_only_idle_goes uses
}

@test "a program that runs from the directory holds an agent back" {
    two_due_agents
    cp /usr/bin/sleep /home/bunker-used/sleep
    pid=$(detach /home/bunker-used/sleep infinity)
    wait_until test "/proc/$pid/exe" -ef /home/bunker-used/sleep
    expect_only_idle_goes "process $pid "
}

@test "another user's flock holds a directory back, though its descriptors cannot be seen" {
    useradd --create-home dev
    as_user dev mkdir -p /home/dev/work/{used,idle}
    configure scope= 'scope.rundir=/home/dev/work/{id}'
    detach flock /home/dev/work/used/lock sleep infinity
    wait_until grep -q FLOCK /proc/locks
    capture as_user dev sweepsafe reap --enforce --only used --only idle --format json
    expect_report 3 used=KEPT_BUSY idle=DELETED
    expect_equal "$(ls /home/dev/work)" used
}

@test "a bound socket holds an agent back, and a stale one does not" {
    two_due_agents
    for id in used idle; do
        pid=$(detach systemd-socket-activate --listen "/run/bunker/$id/docker.sock" true)
        wait_until test -S "/run/bunker/$id/docker.sock"
    done
    stop "$pid"
    expect_only_idle_goes 'bound to the socket docker.sock'
}

@test "an agent's own processes do not count as use of its files" {
    two_due_agents
    configure policy.settle=0 policy.spare_forgotten=never
    pid=$(start_as idle bash -c 'cd /run/bunker/idle; exec sleep infinity 5>log')
    wait_until test -e /run/bunker/idle/log
    hold 'cd /run/bunker/used'
    expect_only_idle_goes uses
    process_ended "$pid"
}

@test "use by an outsider does not hold back the run's own" {
    two_due_agents
    job ci spawn leak
    hold 'cd /run/bunker/used; exec 5>/run/bunker/leak/log'
    expect_only_idle_goes uses
    gone leak
    process_alive "$holder"
}

@test "with spare_forgotten = running, a sweep spares what was listed earlier only while it runs" {
    two_due_agents
    configure policy.settle=0 policy.spare_forgotten=running
    job ci spawn leak customer
    start_as used
    start_as customer
    lists used leak customer
    job_sweep ci
    lists
    expect_only_idle_goes forgotten
    gone leak
    intact customer
}
