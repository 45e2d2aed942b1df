# shellcheck shell=bash
# A job is a long-lived shell, in a session of its own, that runs commands on request. What it runs
# is the job's work; what the test's own shell runs is somebody else's. It has this library loaded,
# starts in $SCRATCH, and keeps its variables and directory from one request to the next.
#
#   job_begin ci
#   job ci spawn leak
#   spawn spawning
#   job_sweep ci --enforce
#   expect_report 0 leak=DELETED spawning=KEPT_YOUNG

# job_start NAME [USER]: starts the shell, with no run.
job_start() {
    local dir=$HARNESS/jobs/$1 become=()
    mkdir "$dir" && mkfifo "$dir"/{requests,replies} || return
    if [[ ${2:-} ]]; then
        chown -R "$2" "$dir" || return
        become=(as_user "$2")
    fi
    DETACH_LOG=$dir/log "${become[@]}" setsid --fork "$HARNESS/lib/detach" \
        bash "$HARNESS/lib/job-shell" "$dir" </dev/null >"$dir/pid" &&
        wait_until test -e "$dir/ready"
}

# job_begin NAME [SNAPSHOT-FLAG...]: starts the shell if need be, and opens a run that it owns.
# $SWEEPSAFE_RUN is set in the job. A job that is not root goes through sudo.
job_begin() {
    local flags=("${@:2}")
    [[ -d $HARNESS/jobs/$1 ]] || job_start "$1" || return
    job_sh "$1" "SWEEPSAFE_RUN=\$(as_root sweepsafe snapshot --owner \$\$ ${flags[*]@Q})
        export SWEEPSAFE_RUN"
}

# job_sweep NAME [FLAG...]: captures a JSON sweep of the job's run; a dry one without --enforce.
job_sweep() {
    local flags=("${@:2}")
    capture job_sh "$1" "as_root sweepsafe sweep --run \"\$SWEEPSAFE_RUN\" --format json ${flags[*]@Q}"
}

# job NAME COMMAND...: runs a program or library function in the job, passing on output and status.
job() {
    local words=("${@:2}")
    job_sh "$1" "${words[*]@Q}"
}

# job_sh NAME SCRIPT: the same for shell code, which stops at its first failing command.
job_sh() {
    job_send "$1" "$2" && job_wait "$1"
}

# job_send NAME SCRIPT, job_wait NAME: the two halves of job_sh, for work that overlaps.
job_send() {
    local dir=$HARNESS/jobs/$1
    process_alive "$(job_pid "$1")" || fail "job $1 is not running" || return
    [[ ! -e $dir/script ]] || fail "job $1 is busy; call job_wait first" || return
    rm -f "$dir/status"
    printf '%s\n' "$2" >"$dir/script"
    echo 1<>"$dir/requests"
}

job_wait() {
    local dir=$HARNESS/jobs/$1 result=
    [[ -e $dir/script ]] || fail "job $1 has no request to wait for" || return
    # The reply only wakes us: a read that times out may have swallowed it.
    until [[ -s $dir/status ]]; do
        read -r -N 1 -t 0.1 <>"$dir/replies" || process_alive "$(job_pid "$1")" || [[ -s $dir/status ]] || {
            echo "job $1 ended in mid-request" >&2
            result=255
            break
        }
    done
    rm "$dir/script"
    cat "$dir/out"
    cat "$dir/err" >&2
    return "${result:-$(<"$dir/status")}"
}

# job_pid NAME, job_run NAME: print the shell's pid, and the id of its run.
job_pid() {
    echo "$(<"$HARNESS/jobs/$1/pid")"
}

job_run() {
    job "$1" printenv SWEEPSAFE_RUN
}

# job_kill NAME [SIGNAL]: ends the shell alone, by default with KILL, and waits until it is gone.
job_kill() {
    local pid
    pid=$(job_pid "$1")
    kill -s "${2:-KILL}" "$pid" && wait_until test ! -e "/proc/$pid"
}
