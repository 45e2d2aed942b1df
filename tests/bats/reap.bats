#!/usr/bin/env bats
# reap and dead runs, --only, a second reap, and retention.
# shellcheck disable=SC2016 # jobs, probes and jq expand their own variables

load ../host/bats
load scenes

# A job that was killed after it had made these agents. Sets $dead to its run.
killed_job() {
    job_begin ci ${OWN_CONFIG:+--config "$OWN_CONFIG"}
    dead=$(job_run ci)
    job ci spawn "$@"
    job_dies ci
}

# The same for a job with a file of its own, whose probe prints the file `private`.
killed_job_with_own_probe() {
    echo other >private
    CONFIG=job.conf configure probe= "probe.command=cat $PWD/private" probe.retries=0
    OWN_CONFIG=job.conf killed_job "$@"
}

@test "reap removes a killed job's own agents at once, and closes its run" {
    spawn existing
    job_begin ci
    run=$(job_run ci)
    job ci spawn leak live reused
    spawn spawning
    spawn_key reused
    job ci spawn_key existing
    lists live
    job_dies ci
    reap --enforce --max-delete 0
    expect_swept 0 leak=DELETED live=KEPT_LIVE {existing,spawning,reused}=KEPT_YOUNG
    expect_reason leak "made by run $run"
    expect_run_state "$run" closed
}

@test "a dry reap and an audit leave a dead run for the reap that enforces" {
    killed_job leak
    reap
    expect_swept 0 leak=WOULD_DELETE
    capture sweepsafe audit --format json
    expect_swept 0 leak=WOULD_DELETE
    expect_run_state "$dead" dead
    reap --enforce
    expect_swept 0 leak=DELETED
}

@test "a run that was only ever swept dry is just closed" {
    job_begin ci
    run=$(job_run ci)
    job ci spawn trial
    job_sweep ci
    job_dies ci
    reap --enforce
    expect_swept 0 trial=KEPT_YOUNG
    expect_run_state "$run" closed
}

@test "a run whose enforcing sweep was held back is finished, whatever dry sweeps followed" {
    job_begin ci
    job ci spawn leak
    bunker_mode down
    job_sweep ci --enforce
    bunker_mode healthy
    job_sweep ci
    spawn theirs
    job_dies ci
    reap --enforce
    expect_swept 0 leak=DELETED theirs=KEPT_YOUNG
}

@test "what changes after a job's death is no longer its own" {
    killed_job leak reused
    spawn_key reused
    reap --enforce --settle 0
    expect_swept 0 leak=DELETED reused=KEPT_YOUNG
}

@test "a dead run stays open for as long as one of its makers runs" {
    job_begin ci
    maker=$(job_daemon ci 'spawn tenant')
    job ci spawn leak
    job_dies ci
    reap --enforce
    expect_swept 0 tenant=KEPT_YOUNG leak=DELETED
    stop "$maker"
    reap --enforce
    expect_swept 0 tenant=DELETED
}

@test "a dead run's maker may be in mid-spawn even when it is what calls reap" {
    job_begin ci
    mkfifo go
    maker=$(job ci detach bash -c 'mkdir /run/bunker/tenant; read -r <go; sweepsafe reap --enforce --format json >report; true')
    wait_until test -d /run/bunker/tenant
    job ci spawn leak
    job_dies ci
    echo >go
    wait_until process_ended "$maker"
    capture cat report
    expect_verdicts tenant=KEPT_YOUNG leak=DELETED
    expect_parts tenant rundir
}

@test "a dead run's snapshot still keeps what the job only wrote over" {
    spawn_key old
    job_begin ci
    job_sh ci 'spawn_key old; spawn leak'
    job_dies ci
    reap --enforce
    expect_report 0 old=KEPT_YOUNG leak=DELETED
    expect_parts old key
}

@test "a dead run stays open while a probe fails" {
    killed_job leak
    bunker_mode down
    reap --enforce
    expect_swept 3 leak=KEPT_UNSURE
    bunker_mode healthy
    reap --enforce
    expect_swept 0 leak=DELETED
}

@test "a dead run's own probes are asked, for as long as they list something" {
    killed_job_with_own_probe private hosts leak
    echo private >private
    lists hosts
    for minutes in 0 61; do
        reap_after "$minutes" --enforce
        expect_swept 0 private=KEPT_LIVE hosts=KEPT_LIVE
    done
    gone leak
}

@test "a dead run's agents are no orphans while its own probe fails or its file is broken" {
    killed_job_with_own_probe private
    rm private
    reap --enforce --only private
    expect_swept 3 private=KEPT_UNSURE
    echo junk >>job.conf
    reap --enforce --only private
    expect_status 1
    expect_stderr "dead run $dead.*job.conf"
    intact private
}

@test "a run past its --ttl keeps what it made while its owner runs, and holds nothing else back" {
    configure policy.{settle,orphan_after}=0
    job_begin ci --ttl 1h
    job ci spawn leak
    spawn orphan
    reap --enforce
    expect_swept 0 {leak,orphan}=KEPT_PEER
    sql 'UPDATE run SET started_ms = started_ms - 3600000'
    reap --enforce
    expect_swept 0 leak=KEPT_PEER orphan=DELETED
    expect_run_state "$(job_run ci)" overdue
    job_dies ci
    reap --enforce
    expect_swept 0 leak=DELETED
}

@test "an id that a run past its --ttl once made is not its own when another agent has it" {
    configure policy.{settle,orphan_after}=0
    job_begin ci --ttl 1h
    job ci mkdir /run/bunker/{again,own}
    watcher_kill ci TERM
    sql 'UPDATE run SET started_ms = started_ms - 3600000'
    rmdir /run/bunker/again
    sleep 0.02
    mkdir /run/bunker/again
    reap
    reap --enforce
    expect_report 0 own=KEPT_PEER again=DELETED
}

@test "a run from before a reboot is dead, whoever has its pids now" {
    job_begin ci
    job_daemon ci 'spawn leak'
    spawn theirs
    watcher_kill ci TERM
    new_boot_id
    reap --enforce
    expect_swept 0 leak=DELETED theirs=KEPT_YOUNG
}

@test "a dead run inside a live one is reaped, and the live one's agents stay" {
    job_begin outer
    job outer job_begin inner
    job outer spawn outers
    job inner spawn inners
    job_dies inner
    reap --enforce
    expect_swept 0 inners=DELETED outers=KEPT_PEER
}

@test "--only takes ids and user names whatever their age or number, and nothing else" {
    killed_job leak
    spawn a b c
    reap --only a
    expect_swept 0 a=WOULD_DELETE
    reap --enforce --only a --only bunker-b --only typo --max-delete 0
    expect_swept 0 a=DELETED b=DELETED c=absent leak=absent
    expect_reason a 'chosen with --only'
    expect_note 'no agent typo'
    expect_run_state "$dead" dead
}

@test "--only never overrides a probe, a peer, protect or a directory in use" {
    configure scope.protect=protected
    spawn protected used chosen
    tenant live
    detach bash -c 'cd /run/bunker/used; : >$SCRATCH/holding; exec sleep infinity'
    wait_until test -e holding
    job_begin ci
    job ci spawn testing
    spawn during
    printf '%s\n' protected used chosen live testing during >list
    bunker_mode down
    reap --enforce --only-from list
    expect_swept 3 chosen=KEPT_UNSURE
    bunker_mode healthy
    reap --enforce --only-from list
    expect_swept 3 protected=KEPT_PROTECTED used=KEPT_BUSY live=KEPT_LIVE {testing,during}=KEPT_PEER \
        chosen=DELETED
}

@test "--only is a name, never a pattern or a path" {
    spawn a
    reap --enforce --only '*' --only . --only ../bunker/a --only A
    expect_swept 0 a=absent
}

@test "--only-from reads a list as people save it, and adds to --only" {
    spawn a b c d kept
    printf '\xef\xbb\xbfa\r\n\r\n# kept\r\n  bunker-b\t\r\na\r\nc' >list
    reap --enforce --only-from list --only d
    expect_swept 0 {a,b,c,d}=DELETED kept=absent
}

@test "--only-from - reads stdin" {
    spawn a kept
    reap --enforce --only-from - <<<a
    expect_swept 0 a=DELETED kept=absent
}

@test "an empty list chooses nothing, not everything" {
    spawn due
    reap
    for text in '' '\xef\xbb\xbf' '# none\n\n'; do
        printf '%b' "$text" >list
        reap_after 61 --enforce --only-from list
        expect_swept 0 due=absent
    done
    reap_after 61
    expect_report 0 due=WOULD_DELETE
}

@test "a list that is doubtful, missing or too large is refused whole" {
    spawn a b
    printf 'a\r\nb # keep this one\r\n' >remark
    echo a,b >commas
    echo a | iconv --to-code UTF-16 >utf-16
    truncate --size 17M large
    for pair in 'remark=:2: .*more than an id' 'commas=:1: ' 'utf-16=:1: .*UTF-8' 'large=: .*16 MiB' \
        'missing=: No such file'; do
        reap --enforce --only-from "${pair%=*}"
        expect_refusal 2 "${pair%=*}${pair#*=}"
    done
    intact a b
}

# Starts a reap that waits in its probe, and sets $first to its pid.
stuck_reap() {
    during_next_probe 'touch $SCRATCH/asked; sleep infinity'
    first=$(detach sweepsafe reap --enforce)
    wait_until test -e asked
}

@test "a second reap leaves at once with 0, but one with --only waits for its turn" {
    spawn chosen kept
    stuck_reap
    reap --enforce
    expect_refusal 0 'another reap is at work'
    reap --enforce --only chosen --deadline 200ms
    expect_refusal 3 'still at work at the deadline'
    reap --enforce --quiet
    expect_refusal 0 '^$'
    expect_equal "$(bunker_calls)" 1
    stop "$first"
    reap --enforce --only chosen
    expect_swept 0 chosen=DELETED kept=absent
}

@test "a second reap exits 3 once the first is past its deadline of ten minutes" {
    stuck_reap
    reap_after 9 --enforce --quiet
    expect_status 0
    reap_after 11 --enforce --quiet
    expect_refusal 3 'past its deadline'
}

@test "an audit does not wait for a reap" {
    spawn orphan
    stuck_reap
    capture sweepsafe audit --format json
    expect_report 0 orphan=KEPT_YOUNG
}

# quarantined TEXT: some file in the quarantine holds it.
quarantined() {
    grep -rqs "$1" "$STATE/quarantine"
}

@test "the quarantine is kept for seven days, and only an enforcing command purges it" {
    spawn early late
    reap --enforce --only early
    reap_after 60 --enforce --only late
    reap_after $((7 * 24 * 60 - 5)) --enforce
    quarantined key-early
    reap_after $((7 * 24 * 60 + 5))
    quarantined key-early
    reap_after $((7 * 24 * 60 + 5)) --enforce
    refute quarantined key-early
    quarantined key-late
    refute sweepsafe restore early
}

@test "the home of a run's own agent is kept for an hour, and its key for longer" {
    spawn chosen
    killed_job leak
    for id in chosen leak; do echo "home-$id" >"/home/bunker-$id/data"; done
    reap --enforce
    reap --enforce --only chosen
    reap_after 55 --enforce
    quarantined home-leak
    reap_after 61 --enforce
    refute quarantined home-leak
    quarantined key-leak
    quarantined home-chosen
}

@test "history is kept for keep_history, but a run that is still to be finished stays" {
    configure policy.keep_history=1h
    spawn early late
    reap --enforce --only early
    reap_after 30 --enforce --only late
    killed_job leak
    reap_after 61 --enforce --only nobody
    capture sweepsafe history --format json
    expect_json '[.events[].id] == ["late"]'
    reap_after 62 --enforce
    expect_swept 0 leak=DELETED
}

@test "with no configuration, reap says that it looked for nothing" {
    spawn orphan
    rm "$CONFIG"
    reap --enforce
    expect_swept 0 orphan=absent
    expect_note 'no orphans were looked for'
}
