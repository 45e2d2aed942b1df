#!/usr/bin/env bats
# An owner that starts several jobs: what another job makes below it is not the run's own.
# shellcheck disable=SC2016 # jobs expand their own variables

load ../host/bats
load ../host/runs
load scenes

# A shell as the runner, with a hook that opens a run for the job named by its first argument.
shell_runner() {
    job_script hook 'sweepsafe snapshot --name "$1" --owner "$PPID" "${@:2}"' true
    job_script step 'spawn "$1"'
    job_script long-step 'spawn "$1"' 'touch begun' 'read -r <go'
    mkfifo go
    job_start runner
}

# program_runner NAME COMMAND...: a runner that is no shell runs each command in turn, then stays.
program_runner() {
    shell_runner
    local code='system($_) == 0 or die for @ARGV; open my $done, ">", "done"; sleep'
    DETACH_LOG=log detach bash -c 'exec -a "$0" perl "$@"' "$1" -e "$code" "${@:2}" >/dev/null
    await 'done'
}

# expect_unproved ID...: a sweep of the run `ours` keeps them, and says why and what helps.
expect_unproved() {
    local id
    sweep_of "$(run_named ours)" --enforce
    for id; do
        expect_report 0 "$id=KEPT_YOUNG"
        expect_reason "$id" 'owner, process [0-9]+, may run other jobs.*--one-job'
        intact "$id"
    done
}

expect_proved() {
    spawn neighbour
    sweep_of "$(run_named ours)" --enforce
    expect_report 0 "$1=DELETED" neighbour=KEPT_YOUNG
    gone "$1"
    intact neighbour
}

@test "a job that runs beside one of this job's steps proves nothing" {
    shell_runner
    job_sh runner './hook ours; ./long-step leak & step=$!'
    await begun
    job runner ./step theirs
    job_sh runner 'echo >go; wait $step'
    expect_unproved theirs leak
}

@test "two jobs that have both ended before the watcher looks are still told apart" {
    shell_runner
    job runner ./hook ours
    watcher=$(pgrep --full 'sweepsafe .*--state-dir')
    kill -STOP "$watcher"
    job_sh runner '(read -r <go) & ./step theirs; echo >go; wait'
    kill -CONT "$watcher"
    expect_unproved theirs
}

@test "a step that only waits shows that the runner starts jobs side by side" {
    shell_runner
    job_sh runner './hook ours; sleep 1000 & ./step theirs'
    expect_unproved theirs
}

@test "a job that began before the snapshot proves nothing with its later steps" {
    shell_runner
    job_sh runner '(read -r <go) & ./hook ours; echo >go; wait; ./step theirs'
    expect_unproved theirs
}

@test "a hook that execs the snapshot is not taken for the job's own shell" {
    shell_runner
    job_sh runner 'bash -c "exec sweepsafe snapshot --name ours --owner \$PPID"'
    job_sh runner '(read -r <go) & ./step theirs; echo >go; wait'
    expect_unproved theirs
}

@test "a hook whose output the runner reads is not taken for the job's own shell" {
    shell_runner
    job_sh runner 'log=$(./hook ours); (read -r <go) & ./step theirs; echo >go; wait'
    expect_unproved theirs
}

@test "a job in a subshell, where the shell's pid is the runner's, gets no proof of the others" {
    shell_runner
    job_sh runner '(run=$(sweepsafe snapshot --name ours --owner $$); touch begun; read -r <go) &'
    await begun
    job runner ./step theirs
    expect_unproved theirs
}

@test "a script that a runner evaluates in a subshell proves its leak, pipes and all" {
    job_script script 'run=$(sweepsafe snapshot --owner $$)' '(spawn leak; sleep 0.1) | cat' \
        ': >made' 'wait_until test -e go' 'sweepsafe sweep --run "$run" --enforce --format json'
    start ci bash -c ': | (eval "$(<script)"); true'
    await made
    spawn neighbour
    : >go
    finish ci
    expect_swept 0 leak=DELETED neighbour=KEPT_YOUNG
}

@test "a job that the runner detached proves nothing" {
    shell_runner
    job_script detached 'read -r <go' 'spawn theirs' 'echo $$ >pid' 'touch done'
    job_sh runner './hook ours; setsid --fork ./detached; /bin/true; echo >go'
    await 'done'
    wait_until process_ended "$(<pid)"
    expect_unproved theirs
}

@test "another job's run with the same owner voids the proof, even once it is closed" {
    shell_runner
    job_sh runner './hook ours; ./hook other; sweepsafe sweep --run other --enforce; ./step theirs'
    expect_unproved theirs
}

@test "so does a run that was open first" {
    shell_runner
    job_sh runner './hook other; ./hook ours; ./step theirs'
    sweep_of "$(run_named other)" --enforce
    expect_report 0 theirs=KEPT_PEER
    expect_unproved theirs
}

@test "reap does not take what a dead runner's other job made" {
    shell_runner
    job_sh runner './hook ours; ./step theirs; (read -r <go) & /bin/true; echo >go; wait'
    job_kill runner
    reap --enforce
    expect_report 0 theirs=KEPT_YOUNG
    intact theirs
}

@test "without fork records, a hook's run proves nothing" {
    shell_runner
    without_perf sweepsafe snapshot --name ours --owner "$(job_pid runner)" 3>&-
    job runner ./step theirs
    expect_unproved theirs
}

@test "a runner daemon's steps prove nothing even in turn, and the snapshot says so" {
    program_runner ci-daemon './hook ours' './step theirs'
    grep -E 'owner, process [0-9]+ \(perl\), may run other jobs.*--one-job' log
    expect_unproved theirs
}

@test "--one-job vouches for a runner, and its steps may then overlap" {
    shell_runner
    job_sh runner './hook ours --one-job; (read -r <go) & ./step leak; echo >go; wait'
    expect_proved leak
}

@test "the worker of a GitHub runner is one job" {
    program_runner /opt/runner/bin/Runner.Worker './hook ours' './step leak'
    expect_proved leak
}

@test "a program that takes a snapshot for itself is one job" {
    program_runner suite 'sweepsafe snapshot' './step leak'
    spawn neighbour
    sweep_of "$(<log)" --enforce
    expect_report 0 leak=DELETED neighbour=KEPT_YOUNG
}

@test "a shell's steps are one job while they run in turn, through sudo too" {
    shell_runner
    job_sh runner './hook ours; sudo true; ./step leak; for _ in {1..200}; do /bin/true; done'
    expect_proved leak
}

@test "a script's own shell may run things side by side" {
    shell_runner
    job_sh runner 'sleep 1000 & run=$(timeout 60 sudo sweepsafe snapshot --name ours --owner $$ 2>&1)'
    job_sh runner './step leak | cat'
    expect_proved leak
}

@test "a script that names its run and uses a pipe still proves its leak" {
    job_script build 'sweepsafe snapshot --name ours --owner $$ >/dev/null' \
        '(spawn leak; sleep 0.1) | cat' 'sweepsafe sweep --run ours --enforce --format json' true
    capture ./build
    expect_swept 0 leak=DELETED
}

@test "a script that saves its run in a file and starts a daemon still proves its leak" {
    job_script build 'sweepsafe snapshot --owner $$ >id' 'sleep 5 &>/dev/null 3>&- &' \
        'spawn leak' 'sweepsafe sweep --run "$(<id)" --enforce --format json' true
    capture ./build
    expect_swept 0 leak=DELETED
}

@test "a runner that reads its jobs' output is not taken for the job's own shell" {
    mkfifo go
    job_start runner
    job_sh runner 'exec 7< <(id=$(sweepsafe snapshot --owner $$ --name ours); echo begun; read -r <go)
        read -r <&7; (spawn theirs) & wait $!'
    sweep_of "$(run_named ours)" --enforce
    intact theirs
}

@test "a daemon's hook that execs a snapshot with no flags proves nothing" {
    job_script step 'spawn theirs'
    DETACH_LOG=log detach perl -e 'system "bash", "-c", "exec sweepsafe snapshot >id";
        fork or exec "sleep", 1000; system "./step"; open my $done, ">", "done"; sleep'
    await 'done'
    sweep_of "$(<id)" --enforce
    intact theirs
}

@test "a script that hands a hook to another shell is not the job" {
    job_script runner "bash -c 'sweepsafe snapshot --name ours --owner \$PPID' >/dev/null" \
        'sleep 5 &>/dev/null 3>&- &' 'spawn theirs' \
        'sweepsafe sweep --run ours --enforce --format json' true
    capture ./runner
    expect_swept 0 theirs=KEPT_YOUNG
}
