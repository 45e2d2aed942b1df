#!/usr/bin/env bats
# Age alone is weak evidence: what keeps an agent that no probe lists, and what lifts that.
# shellcheck disable=SC2016 # jobs and jq expand their own variables

load ../host/bats
load scenes

setup() {
    host_setup
    configure policy.{settle,orphan_after}=0
}

# two_passes [FLAG...]: with the settings above, that is a whole watch for orphans.
two_passes() {
    reap --enforce "$@" && reap --enforce "$@"
}

# seen_listed ID...: a pass finds them listed, and then the daemon restarts with no records.
seen_listed() {
    lists "$@" && reap && expect_status 0 && lists
}

# one_of_each: the four signs, under the ids running, listed, unseen and home.
one_of_each() {
    spawn listed
    seen_listed listed
    spawn running unseen home
    start_as running
    userdel bunker-home
}

@test "each sign of life keeps an orphan, and its reason has the command that removes it" {
    one_of_each
    two_passes
    expect_swept 3 {running,listed,unseen}=KEPT_BUSY
    expect_reason running 'has processes'
    expect_reason listed 'listed it earlier'
    expect_reason unseen 'forgotten bunker-listed'
    expect_verdicts home=KEPT_BUSY
    expect_parts home home key rundir
    report=$output
    for id in running listed unseen home; do
        command=$(output=$report agent_field "$id" reason | cut --delimiter '`' --fields 2)
        eval "$command"
        gone "$id"
    done
}

@test "spare_forgotten = never lifts all four signs" {
    one_of_each
    configure policy.{settle,orphan_after}=0 policy.spare_forgotten=never
    two_passes
    expect_swept 0 {running,listed,unseen,home}=DELETED
}

@test "spare_forgotten = running lifts only the signs of an idle tenant" {
    one_of_each
    configure policy.{settle,orphan_after}=0 policy.spare_forgotten=running
    two_passes
    expect_swept 3 {listed,unseen}=DELETED running=KEPT_BUSY
    expect_verdicts home=KEPT_BUSY
}

@test "the signs hold in a sweep too, unless its command line says --settle 0" {
    job_begin ci
    one_of_each
    job_sweep ci --enforce
    expect_report 3 {running,listed,unseen,home}=KEPT_BUSY
    job_sweep ci --enforce --settle 0
    expect_swept 0 {running,listed,unseen,home}=DELETED
}

@test "reap has no plain rule" {
    spawn running
    start_as running
    two_passes --settle 0
    expect_swept 3 running=KEPT_BUSY
}

@test "an orphan goes once its processes have ended" {
    spawn worker
    pid=$(start_as worker)
    two_passes
    expect_swept 3 worker=KEPT_BUSY
    stop "$pid"
    reap --enforce
    expect_swept 0 worker=DELETED
}

@test "a running tenant is reported however much it writes" {
    spawn writer
    start_as writer
    reap
    touch /home/bunker-writer/log
    reap --enforce
    expect_swept 3 writer=KEPT_BUSY
}

@test "a process that starts during on_remove keeps an agent that was going by age" {
    write_script /usr/local/bin/hook "source $HARNESS/lib/host.bash" '[[ $SWEEPSAFE_ID != woken ]] || start_as woken'
    configure policy.{settle,orphan_after}=0 scope.on_remove=/usr/local/bin/hook
    spawn woken idle
    two_passes
    expect_swept 3 woken=KEPT_BUSY idle=DELETED
}

@test "a removal that failed does not go on once the agent has new processes" {
    write_script /usr/local/bin/userdel 'exit 1'
    spawn woken idle
    two_passes
    expect_report 1 {woken,idle}=FAILED
    sleep 0.05
    start_as woken
    rm /usr/local/bin/userdel
    reap --enforce
    expect_report 3 woken=KEPT_BUSY idle=DELETED
    expect_parts woken user
}

@test "an empty home of root's never had an account" {
    mkdir /home/bunker-{bare,filled}
    touch /home/bunker-filled/work
    two_passes
    expect_report 3 bare=DELETED filled=KEPT_BUSY
}

@test "an orphan that was seen unlisted before the daemon forgot another goes, even across an outage" {
    spawn tenant orphan
    lists tenant
    reap
    bunker_mode down
    reap
    bunker_mode healthy
    lists
    two_passes
    expect_swept 3 tenant=KEPT_BUSY orphan=DELETED
}

@test "dealing with the forgotten tenant does not condemn the one that was never seen" {
    for way in 'register old' 'reap --enforce --only old'; do
        [[ $(parts_of old) ]] || spawn old
        seen_listed old
        spawn fresh
        reap
        $way
        spawn later
        two_passes
        expect_swept 3 fresh=KEPT_BUSY later=DELETED
        reap --enforce --only fresh
    done
}

@test "a pass that comes in the middle of an ordinary destroy casts no doubt on others" {
    configure
    spawn leaving
    seen_listed leaving
    spawn orphan
    reap
    userdel --remove bunker-leaving
    rm -r /run/bunker/leaving /etc/bunkerd/ssh/leaving
    reap_after 61 --enforce
    expect_swept 0 orphan=DELETED
}

@test "a run's own agent stays once a probe has listed it, also when the run has died" {
    job_begin ci
    job ci spawn customer leak
    job ci start_as leak
    seen_listed customer
    job_sweep ci --enforce
    expect_swept 3 customer=KEPT_BUSY leak=DELETED
    job_dies ci
    reap --enforce
    expect_swept 3 customer=KEPT_BUSY
    reap --enforce --only customer
    expect_swept 0 customer=DELETED
}

@test "a run's own agent goes if only a probe that has retired listed it" {
    daemon=$(detach sleep infinity)
    job_begin ci
    probe_drop_in test "command = printf '%s\n' tested both" "pid = $daemon"
    job ci spawn tested both
    seen_listed both
    stop "$daemon"
    job_sweep ci
    expect_report 3 tested=WOULD_DELETE both=KEPT_BUSY
    rm /etc/sweepsafe/conf.d/test.conf
    job_sweep ci --enforce
    expect_swept 3 tested=DELETED both=KEPT_BUSY
}

@test "a daemon that has restarted under a new pid has not retired" {
    daemon=$(detach sleep infinity)
    job_begin ci
    probe_drop_in test 'command = echo customer' "pid = $daemon"
    job ci spawn customer
    reap
    stop "$daemon"
    daemon=$(detach sleep infinity)
    probe_drop_in test 'command = true' 'empty = ^$' "pid = $daemon"
    job_sweep ci --enforce
    expect_swept 3 customer=KEPT_BUSY
}

@test "a young agent that will stay is promised no time" {
    configure
    spawn running idle
    start_as running
    reap
    expect_report 0 {running,idle}=KEPT_YOUNG
    expect_reason running 'will stay.*--only running'
    expect_equal "$(agent_field running due_in_seconds) $(agent_field idle due_in_seconds)" 'null 3600'
}

@test "a run's last sweep gives the time that reap will take" {
    configure
    job_begin ci
    spawn spawning
    job_sweep ci --enforce
    expect_reason spawning '`reap` can take it in 1h'
    expect_equal "$(agent_field spawning due_in_seconds)" 3600
    reap
    reap_after 59 --enforce
    expect_swept 0 spawning=KEPT_YOUNG
    reap_after 61 --enforce
    expect_swept 0 spawning=DELETED
}

@test "the audit gives the time of a removal's next purge" {
    job_begin ci
    job ci spawn own
    spawn orphan
    job_sweep ci --enforce
    capture sweepsafe audit
    expect_output $'own [^\n]* (1h|59m[0-9]+s) \\(its home\\)'
    expect_output $'orphan [^\n]* (7d|6d23h)\n'
    printf '[scope]\nprotect = *\n' | drop_in stop
    capture sweepsafe audit
    expect_output 'not while protect = \*'
}

@test "a write deep inside an orphan starts its watch again" {
    spawn writing idle
    mkdir -p /home/bunker-writing/a/b
    touch /home/bunker-writing/a/b/log
    reap
    sleep 0.02
    echo more >>/home/bunker-writing/a/b/log
    reap --enforce
    expect_swept 0 writing=KEPT_YOUNG idle=DELETED
    reap --enforce
    expect_swept 0 writing=DELETED
}

@test "a write to a file system in memory that an orphan has starts its watch again" {
    spawn writing idle
    mount -t tmpfs scratch /home/bunker-writing
    mount -t tmpfs scratch /home/bunker-idle
    touch /home/bunker-{writing,idle}/log
    reap
    sleep 0.02
    echo more >>/home/bunker-writing/log
    reap --enforce
    expect_swept 0 writing=KEPT_YOUNG idle=DELETED
}

@test "a home that was kept stays so under a new account of its name" {
    spawn kept orphan
    userdel bunker-kept
    reap
    useradd --no-create-home bunker-kept
    two_passes
    expect_swept 3 kept=KEPT_BUSY
    expect_reason kept 'outlived an earlier account'
    gone orphan
}

@test "a forgetting that only a job's sweep saw is remembered" {
    spawn old
    seen_listed old
    lists old
    job_begin ci
    spawn fresh
    lists
    job_sweep ci --enforce
    job_dies ci
    lists old
    two_passes
    expect_swept 3 fresh=KEPT_BUSY
}

@test "a second snapshot of a name, under the same owner, voids the first one's proof" {
    configure policy.settle=20m
    job_begin ci --name shared
    job ci spawn testing
    refute job ci sweepsafe snapshot --name shared
    job_sweep ci --enforce
    expect_report 0 testing=KEPT_YOUNG
}

@test "a write while nobody measured an orphan counts, even after a step of the date" {
    spawn writing idle
    pids=("$(start_as writing)" "$(start_as idle)")
    reap
    sleep 0.05
    touch /home/bunker-writing/log
    for pid in "${pids[@]}"; do stop "$pid"; done
    capture with_date +30d sweepsafe reap --enforce --format json
    expect_swept 0 writing=KEPT_YOUNG idle=DELETED
}

@test "the watch for orphans does not run while an agent is protected" {
    spawn byhand orphan
    reap
    printf '[scope]\nprotect = byhand\n' | drop_in keep
    reap
    rm /etc/sweepsafe/conf.d/keep.conf
    reap --enforce
    expect_swept 0 byhand=KEPT_YOUNG orphan=DELETED
}

@test "settle does not run while an agent is protected" {
    printf '[scope]\nprotect = byhand\n' | drop_in keep
    job_begin ci
    spawn byhand orphan
    watcher_catch_up ci
    sleep 2.1
    job_sweep ci
    rm /etc/sweepsafe/conf.d/keep.conf
    job_sweep ci --enforce --settle 2s
    expect_swept 0 byhand=KEPT_YOUNG orphan=DELETED
}

@test "a tripped limit holds until each of its agents is dealt with, or it is raised" {
    configure policy.{settle,orphan_after}=0 policy.max_delete=3
    spawn t{1..4}
    two_passes
    expect_report 3 t1=KEPT_LIMIT
    reap --enforce --only t1 --only t2
    bunker_mode down
    reap
    bunker_mode healthy
    spawn newer
    two_passes --max-delete 3
    expect_swept 3 {t3,t4,newer}=KEPT_LIMIT
    reap --enforce --max-delete 4
    expect_swept 0 {t3,t4,newer}=DELETED
    spawn t1
    two_passes
    expect_swept 0 t1=DELETED
}

@test "a limit that a person has tried in a dry pass does not trip cron's" {
    spawn orphan
    reap
    reap --max-delete 0
    expect_report 3 orphan=KEPT_LIMIT
    reap --enforce
    expect_swept 0 orphan=DELETED
}

@test "a drop-in that is cut short anywhere still protects a run's own agent" {
    whole=$'[scope]\nprotect = other\nprotect = wanted\n'
    drop_in keep <<<"$whole"
    reap
    job_begin ci
    job ci spawn wanted leak
    for length in 0 8 24 37; do
        printf %s "${whole:0:length}" >/etc/sweepsafe/conf.d/keep.conf
        configure
        job_sweep ci
        expect_report 0 wanted=KEPT_PROTECTED leak=WOULD_DELETE
        expect_note 'keep.conf is empty or cut short'
    done
    printf '[scope]\n# nothing\n' >/etc/sweepsafe/conf.d/keep.conf
    job_sweep ci --enforce
    expect_swept 0 wanted=DELETED
}

@test "an emptied drop-in's probe is asked until the file is mended or deleted" {
    configure policy.spare_forgotten=never
    spawn tenant
    probe_drop_in second 'command = echo tenant'
    reap
    : >/etc/sweepsafe/conf.d/second.conf
    reap --enforce --only tenant
    expect_swept 0 tenant=KEPT_LIVE
    reap_after 61
    expect_report 0 tenant=KEPT_LIVE
    printf '# rewritten\n[scope]\n' >/etc/sweepsafe/conf.d/second.conf
    reap
    expect_report 0 tenant=KEPT_LIVE
    rm /etc/sweepsafe/conf.d/second.conf
    reap
    expect_report 0 tenant=KEPT_YOUNG
}

@test "a drop-in that is emptied in the middle of a sweep still counts" {
    printf '[scope]\nprotect = wanted\n' | drop_in keep
    probe_drop_in second "command = cat $SCRATCH/second" 'empty = ^$'
    touch second
    configure policy.max_answer_age=0
    job_begin ci
    job ci spawn late leak
    during_next_probe ': >/etc/sweepsafe/conf.d/second.conf; sleep 0.3; echo late >$SCRATCH/second'
    job_sweep ci --enforce
    expect_swept 0 late=KEPT_LIVE leak=DELETED
}

@test "a protect line holds in any letter case" {
    configure 'scope.id=[A-Za-z0-9-]+' scope.protect+=demo-* scope.protect+=BUNKER-SALES
    job_begin ci
    job ci mkdir /run/bunker/{Demo-1,sales,leak}
    job_sweep ci --enforce
    expect_report 0 {Demo-1,sales}=KEPT_PROTECTED leak=DELETED
}

@test "a live run is swept by its name only from inside its job" {
    job_begin first --name shared
    job first spawn testing
    job_start second
    capture job second sweepsafe sweep --run shared --enforce
    expect_refusal 1 "still running.*--run $(job_run first)"
    sweep_of shared
    expect_swept 0 testing=WOULD_DELETE
    # Its parent has gone, so only the watcher knows whose it is.
    job_daemon first 'sleep 0.1; sweepsafe sweep --run shared --enforce'
    gone testing
}

@test "anybody may sweep a run by its name once its job has ended" {
    job_begin ci --name ended
    job ci spawn leak
    job_dies ci
    sweep_of ended --enforce
    expect_swept 0 leak=DELETED
}

@test "cron hears of each removal by age, and of a keep when it is new and then daily" {
    spawn idle running
    start_as running
    job_begin ci
    job ci spawn own
    job_dies ci
    capture sweepsafe reap --enforce --quiet
    expect_status 0
    expect_output '^$'
    gone own
    capture sweepsafe reap --enforce --quiet
    expect_output 'DELETED +idle.*KEPT_BUSY +running'
    spawn another
    start_as another
    capture sweepsafe reap --enforce --quiet
    expect_status 3
    expect_output '^$'
    capture sweepsafe reap --enforce --quiet
    expect_output 'KEPT_BUSY +another'
    [[ $output != *running* ]]
    capture after $((23 * 60)) sweepsafe reap --enforce --quiet
    expect_output '^$'
    capture after $((24 * 60 + 1)) sweepsafe reap --enforce --quiet
    expect_output 'KEPT_BUSY +running'
}

@test "a dry pass, or one for a program, does not use up cron's word of a keep" {
    spawn running
    start_as running
    two_passes --quiet
    capture sweepsafe reap --quiet
    expect_output running
    capture sweepsafe reap --enforce --quiet
    expect_output running
}
