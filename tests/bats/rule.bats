#!/usr/bin/env bats
# The rule: an agent goes only if it is new, unlisted and proved abandoned.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# One agent from before the run, one registered in mid-run, one in mid-spawn, and a leak.
incident() {
    spawn existing
    job_begin ci
    tenant live
    spawn spawning
    job ci spawn leak
}

@test "the leak goes, and the old, the listed and the half-spawned stay" {
    incident
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED existing=KEPT_SNAPSHOT live=KEPT_LIVE spawning=KEPT_YOUNG
    expect_reason leak 'made by this run; no probe lists it'
    expect_reason existing 'before the run'
    expect_reason live 'listed by bunkerd'
    expect_reason spawning 'made by another process.*--settle'
    refute grep bunker-leak /etc/{shadow,group,gshadow,subuid,subgid}
    expect_stderr '^$'
}

@test "a sweep without --enforce changes nothing and signals nobody" {
    incident
    pid=$(start_as leak)
    before=$(fingerprint)
    for flag in --verbose --dry-run; do
        job_sweep ci "$flag"
        expect_swept 0 leak=WOULD_DELETE existing=KEPT_SNAPSHOT live=KEPT_LIVE spawning=KEPT_YOUNG
        expect_json '.mode == "dry-run"'
    done
    expect_unchanged "$before"
    grep -q '^State:.*sleeping' "/proc/$pid/status"
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED live=KEPT_LIVE
    process_ended "$pid"
}

@test "an agent is one id with all its parts, and gets one verdict" {
    job_begin ci
    job_sh ci 'spawn a1b2; echo public >/etc/bunkerd/ssh/a1b2.pub'
    job_sweep ci
    expect_json --arg run "$(job_run ci)" '.schema == 1 and .run == $run and (.agents | length) == 1'
    expect_json '[.agents[0].parts[] | .kind + " " + .name] | sort == [
        "home /home/bunker-a1b2", "key /etc/bunkerd/ssh/a1b2", "key /etc/bunkerd/ssh/a1b2.pub",
        "rundir /run/bunker/a1b2", "user bunker-a1b2"]'
}

@test "any one part from before the run keeps the whole agent" {
    useradd bunker-had-user
    mkdir /home/bunker-had-home /run/bunker/had-rundir
    spawn_key had-key
    job_begin ci
    job_sh ci 'mkdir /home/bunker-had-user; spawn_key had-user; spawn_rundir had-user
        spawn had-home had-key had-rundir leak'
    job_sweep ci --enforce --settle 0
    expect_swept 0 leak=DELETED had-{user,home,key,rundir}=KEPT_SNAPSHOT
}

@test "an agent that the job removes and makes again is still in the snapshot" {
    spawn fixed
    job_begin ci
    job_sh ci 'userdel bunker-fixed; rm -r /home/bunker-fixed /etc/bunkerd/ssh/fixed /run/bunker/fixed
        spawn fixed leak'
    job_sweep ci --enforce --settle 0
    expect_swept 0 fixed=KEPT_SNAPSHOT leak=DELETED
}

@test "an id or user name that was only listed at the start is in the snapshot" {
    lists by-id bunker-by-name
    job_begin ci
    job ci spawn by-id by-name bunker-by-name leak
    lists
    job_sweep ci --enforce
    expect_swept 0 {by-id,by-name,bunker-by-name}=KEPT_SNAPSHOT leak=DELETED
    expect_reason by-id 'listed before the run'
}

@test "what the job made stays while a probe lists its id or its user name" {
    job_begin ci
    job ci spawn by-id by-name by by-id-2
    lists by-id bunker-by-name
    job_sweep ci --enforce
    expect_swept 0 by-id=KEPT_LIVE by-name=KEPT_LIVE by=DELETED by-id-2=DELETED
}

@test "a lone key, home or run directory is an agent too" {
    spawn_key old-key
    mkdir /home/bunker-old-home /run/bunker/old-rundir
    job_begin ci
    job_sh ci 'spawn_key key; : >/etc/bunkerd/ssh/public.pub; mkdir /home/bunker-home /run/bunker/rundir'
    job_sweep ci --enforce
    expect_report 0 {key,public,home,rundir}=DELETED old-{key,home,rundir}=KEPT_SNAPSHOT
    expect_equal "$(echo /home/* /etc/bunkerd/ssh/* /run/bunker/*)" \
        '/home/bunker-old-home /etc/bunkerd/ssh/old-key /run/bunker/old-rundir'
}

@test "names that the id pattern does not match in full are never touched" {
    job_begin ci
    job_sh ci 'useradd -m alice; useradd -m bunker-a_b; useradd -m xbunker-a; groupadd bunker-agents
        touch /etc/bunkerd/ssh/{README,leak.bak,.pub} /run/bunker/{daemon.pid,"a b"}; spawn leak'
    job ci touch $'/run/bunker/leak\n'
    job_sweep ci --enforce --settle 0
    expect_swept 0 leak=DELETED
    expect_json '.agents | length == 1'
    getent passwd alice bunker-a_b xbunker-a
    getent group bunker-agents
    ls -d /home/{alice,bunker-a_b,xbunker-a} /etc/bunkerd/ssh/{README,leak.bak,.pub} \
        /run/bunker/{daemon.pid,'a b'} $'/run/bunker/leak\n'
}

@test "--settle 0 waives the proof of abandonment, and nothing else" {
    incident
    job_sweep ci --enforce --settle 0
    expect_swept 0 leak=DELETED spawning=DELETED existing=KEPT_SNAPSHOT live=KEPT_LIVE
}

@test "protected comes before live, live before the snapshot, and that before a failed probe" {
    configure scope.protect=demo
    tenant demo live
    spawn old
    job_begin ci
    job ci spawn leak
    spawn young
    probe_drop_in down 'command = false'
    job_sweep ci --enforce
    expect_swept 3 demo=KEPT_PROTECTED live=KEPT_LIVE old=KEPT_SNAPSHOT {leak,young}=KEPT_UNSURE
}

@test "a peer comes before youth, youth before use, and use before the limit" {
    job_begin ci
    spawn used idle
    job_daemon ci 'cd /run/bunker/used'
    job_begin other
    spawn shared
    job_sweep ci --max-delete 0
    expect_swept 0 shared=KEPT_PEER used=KEPT_YOUNG idle=KEPT_YOUNG
    job_sweep ci --max-delete 0 --settle 0
    expect_swept 3 shared=KEPT_PEER used=KEPT_BUSY idle=KEPT_LIMIT
}

@test "over max_delete none of the unproved goes, but all of the run's own do" {
    configure policy.settle=0 policy.max_delete=2
    job_begin ci
    spawn t1 t2 t3
    job ci spawn l1 l2 l3
    job_sweep ci --enforce
    expect_swept 3 t{1,2,3}=KEPT_LIMIT l{1,2,3}=DELETED
    expect_reason t1 '3 agents.*limit of 2.*--max-delete'
    job_sweep ci --enforce --max-delete 3
    expect_report 0 t{1,2,3}=DELETED
}

@test "only agents that are due and unproved count towards the limit" {
    configure policy.settle=0 policy.max_delete=2
    spawn old
    job_begin ci
    tenant live
    spawn t1 t2
    job ci spawn leak
    job_sweep ci --enforce
    expect_swept 0 {t1,t2,leak}=DELETED old=KEPT_SNAPSHOT live=KEPT_LIVE
}

@test "the limit is ten unless it is set" {
    job_begin ci
    mkdir /run/bunker/t{1..10}
    job_sweep ci --settle 0
    expect_report 0 t{1,10}=WOULD_DELETE
    mkdir /run/bunker/t11
    job_sweep ci --settle 0 --enforce
    expect_report 3 t{1,11}=KEPT_LIMIT
    ls -d /run/bunker/t{1..11}
}

@test "a finished sweep closes the run; a dry or held-back one leaves it open" {
    incident
    run=$(job_run ci)
    job_sweep ci
    expect_run_state "$run" live
    bunker_mode down
    job_sweep ci --enforce
    expect_swept 3 leak=KEPT_UNSURE
    expect_run_state "$run" live
    bunker_mode healthy
    job_sweep ci --enforce
    expect_swept 0 leak=DELETED
    expect_run_state "$run" closed
    job_sweep ci --enforce --settle 0
    expect_refusal 1 'already closed'
    intact existing spawning
}

@test "the two trap lines remove the leak and keep the suite's exit status" {
    spawn existing
    write_script suite 'set -euo pipefail' "source $HARNESS/lib/host.bash" \
        'run=$(sweepsafe snapshot --owner $$) || exit' \
        'trap '\''sweepsafe sweep --run "$run" --enforce || true'\'' EXIT' \
        'spawn leak' 'exit 7'
    capture ./suite
    expect_status 7
    expect_output 'DELETED +leak'
    gone leak
    intact existing
    wait_until refute pgrep --exact --runstates RSD sweepsafe
}

@test "a scope without accounts is swept by an ordinary user" {
    useradd --create-home dev
    as_user dev mkdir -p /home/dev/work/{old,.hidden}
    CONFIG=/home/dev/sweepsafe.conf configure scope= 'scope.rundir=/home/dev/work/{id}'
    chown dev /home/dev/sweepsafe.conf
    job_start ci dev
    capture job ci sweepsafe snapshot --config /home/dev/sweepsafe.conf --name mine
    expect_status 0
    expect_stderr 'no watcher'
    job ci mkdir /home/dev/work/{leak,live}
    lists live
    capture job ci sweepsafe sweep --run mine --format json
    expect_report 0 leak=KEPT_YOUNG
    capture job ci sweepsafe sweep --run mine --format json --enforce --settle 0
    expect_report 0 leak=DELETED live=KEPT_LIVE old=KEPT_SNAPSHOT
    expect_equal "$(cd /home/dev/work && echo .hid* *)" '.hidden live old'
    [[ -f /home/dev/.local/state/sweepsafe/state.db && ! -e $STATE ]]
}
