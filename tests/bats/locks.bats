#!/usr/bin/env bats
# Sweeps run side by side. No two act on one agent, and none waits for another's trouble.
# shellcheck disable=SC2016 # hooks and stand-ins expand their own variables

load ../host/removal-bats
load scenes

# gate NAME: prints bash code in which the first caller waits until `gate_open NAME`.
gate() {
    mkfifo "$SCRATCH/$1.fifo"
    echo "if mkdir $SCRATCH/$1.reached 2>/dev/null; then read -r <$SCRATCH/$1.fifo; fi"
}

gate_await() {
    wait_until -t 30 test -d "$SCRATCH/$1.reached"
}

gate_open() {
    echo >"$SCRATCH/$1.fifo"
}

# Two runs whose owner has gone, so that neither is a peer, and an agent that both will find due.
# The first one's sweep runs in job `first`, and has looked at the host when this returns.
rivals() {
    local owner
    owner=$(detach sleep infinity)
    FIRST=$(without_fanotify sweepsafe snapshot --owner "$owner" 2>/dev/null)
    SECOND=$(without_fanotify sweepsafe snapshot --owner "$owner" 2>/dev/null)
    stop "$owner"
    spawn leak -- --uid "$LEAK_UID"
    bunker_does "$(gate probe)" table
    job_start first
    job_send first "sweepsafe sweep --run $FIRST --enforce --settle 0 --format json"
    gate_await probe
}

# other_job_is_served: a job that began before the trouble loses its leak, and is not held back.
other_job_is_served() {
    job_sweep other --enforce --deadline 10s
    expect_swept 0 mine=DELETED
}

other_job() {
    job_begin other && job other spawn mine -- --uid 1600
}

@test "of two sweeps that find one agent due, the later leaves it to the other and does not wait" {
    on_remove_does "echo \$SWEEPSAFE_ID >>$SCRATCH/hooked" "$(gate hook)"
    rivals
    job_start second
    job_send second "sweepsafe sweep --run $SECOND --enforce --settle 0 --format json"
    gate_await hook
    gate_open probe
    wait_until test -s "$HARNESS/jobs/first/status"
    capture job_wait first
    expect_report 0 leak=absent
    expect_note 'another sweep is at work on leak'
    intact leak
    gate_open hook
    capture job_wait second
    expect_removed
    expect_equal "$(<hooked)" leak
}

@test "a plan does not take the successor of an agent that another sweep has removed and purged" {
    configure policy.keep_quarantine=0
    rivals
    sweep_of "$SECOND" --enforce --settle 0
    expect_removed
    expect_equal "$(sql 'SELECT count(*) FROM removal')" 0
    useradd --no-create-home --uid "$LEAK_UID" bunker-leak
    gate_open probe
    capture job_wait first
    expect_report 0 leak=absent
    expect_parts leak user
}

@test "a plan begins no second removal of an agent whose first one another sweep left unfinished" {
    rivals
    job_start ci
    kill_before renameat:2 sweep --run "$SECOND" --enforce --settle 0
    # Its intent was dated before the first sweep began, and committed after.
    sql 'UPDATE removal SET changed_ms = changed_ms - 60000'
    gate_open probe
    capture job_wait first
    expect_report 3 leak=KEPT_UNSURE
    sweep_of "$FIRST" --enforce
    expect_removed
    restores
    expect_parts leak user home key
}

@test "no job waits for another's probe" {
    leak
    other_job
    bunker_does "$(gate probe)" table
    job_send ci 'sweepsafe sweep --enforce --format json'
    gate_await probe
    other_job_is_served
    intact leak
    gate_open probe
    capture job_wait ci
    expect_removed
}

@test "no job waits for another's on_remove" {
    on_remove_does "$(gate hook)"
    leak
    other_job
    job_send ci 'sweepsafe sweep --enforce --format json'
    gate_await hook
    other_job_is_served
    intact leak
    gate_open hook
    capture job_wait ci
    expect_removed
}

@test "a suspended sweep holds up only its own agent, and doctor and reap say so" {
    leak
    other_job
    watcher=$(watcher_of ci)
    pause_after renameat
    kill -STOP "$watcher"
    other_job_is_served

    capture sweepsafe doctor
    expect_output "the sweep with pid $PAUSED_PID is stopped"
    reap --enforce
    expect_report 0 leak=absent
    expect_note 'another sweep is at work on leak'
    reap --enforce --only bunker-leak --deadline 300ms
    expect_status 3
    expect_json 'all(.notes[]; test("there is no agent") | not)'
    capture sweepsafe restore leak --deadline 300ms
    expect_status 3
    expect_parts leak user key rundir

    kill -CONT "$watcher"
    resume
    expect_removed
}

@test "doctor names a sweep that is past its deadline, and none that is within it" {
    on_remove_does "$(gate hook)"
    leak
    job_send ci 'sweepsafe sweep --enforce --format json --deadline 5m'
    gate_await hook
    pid=$(pgrep --full '^sweepsafe sweep ')
    capture sweepsafe doctor
    refute grep 'the sweep with pid' <<<"$output"
    later 600 doctor
    expect_output "the sweep with pid $pid is past its deadline by 5m"
    gate_open hook
    capture job_wait ci
    expect_removed
}

@test "reap asks once for all dead runs while the answer is fresh, and again for each once it is old" {
    for age in 1m 0; do
        configure policy.max_answer_age=$age
        for id in a b c; do
            job_begin "$id$age"
            job "$id$age" spawn "$id"
            job_dies "$id$age"
        done
        calls=$(bunker_calls)
        reap --enforce
        expect_swept 0 a=DELETED b=DELETED c=DELETED
        asked+=($(($(bunker_calls) - calls)))
    done
    # The orphans have a question of their own, which must follow the look at the host.
    expect_equal "${asked[0]}" 2
    ((asked[1] >= 7))
}

@test "an answer from before a dead run's maker had exited does not serve for that run" {
    configure policy.max_answer_age=1m
    job_begin older
    maker=$(job_daemon older 'spawn tenant')
    job_dies older
    job_begin newer
    job newer spawn leak
    job_dies newer
    during_next_probe "register tenant; stop $maker"
    reap --enforce
    expect_swept 0 leak=DELETED tenant=KEPT_LIVE
}

RESPAWN='userdel --remove bunker-reused; rm -r /etc/bunkerd/ssh/reused /run/bunker/reused; sleep 0.1; spawn reused'

# reap_sharing_answer [LINE...]: only the answer that two dead runs share lists `reused`. The lines
# run between the two, whose reap sees the date $step away. Captures a reap for which it is old enough.
reap_sharing_answer() {
    on_remove_does '[[ $SWEEPSAFE_ID == leak ]] || exit 0' 'lists neighbour' "$@"
    configure scope.on_remove=/usr/local/bin/hook policy.{max_answer_age,orphan_after}=1m \
        policy.spare_forgotten=always policy.settle=0
    job_begin older
    job_begin newer
    job older spawn reused
    job_dies older
    job newer spawn leak
    job_dies newer
    register reused
    capture with_date "${step:-+0}" sweepsafe reap --enforce --format json
    expect_swept 0 leak=DELETED reused=KEPT_LIVE
    reap --enforce
    later 120 reap --enforce --format json
}

@test "an answer that dead runs share does not make a later agent of the id count as forgotten" {
    reap_sharing_answer "$RESPAWN"
    expect_swept 0 reused=DELETED
}

@test "an answer that dead runs share speaks of a tenant that was made while the probe ran" {
    bunker_does "[[ ! -e /home/bunker-leak || -e $SCRATCH/made ]] ||" \
        "(source $HARNESS/lib/host.bash; touch $SCRATCH/made; $RESPAWN) >&2" table
    reap_sharing_answer "test -e $SCRATCH/made"
    expect_verdicts reused=KEPT_BUSY
    intact reused
}

@test "an answer that dead runs share speaks of a tenant whose birth lies in the future" {
    step=-1h reap_sharing_answer 'sleep 0.1'
    expect_verdicts reused=KEPT_BUSY
    intact reused
}

@test "while another sweep has the run, an enforcing one keeps everything and a dry one goes on" {
    leak
    run=$(job_run ci)
    bunker_does "$(gate probe)" table
    job_send ci 'sweepsafe sweep --enforce --format json'
    gate_await probe
    sweep_of "$run"
    expect_report 0 leak=WOULD_DELETE
    sweep_of "$run" --enforce --deadline 1s
    expect_swept 3 leak=KEPT_UNSURE
    expect_json '.delays[0] | test("another sweep")'
    gate_open probe
    capture job_wait ci
    expect_removed
}
