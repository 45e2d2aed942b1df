# shellcheck shell=bash
# Stops, kills or fails sweepsafe at a chosen step, from outside. It runs in job `ci`.
#
# A POINT is CALL[@PATH][:WHEN]: a system call, counted only for PATH if that is given, and which
# occurrence, as strace spells it (by default the first; `1+` is every one). ARGUMENTS are
# sweepsafe's, by default those of an enforcing sweep with a JSON report.

TRACE=$SCRATCH/trace

# tampered_send POINT EFFECT [ARGUMENT...]
tampered_send() {
    local point=${1%:*} when=1 words
    if [[ $1 == *:* ]]; then when=${1##*:}; fi
    words=(strace -o "$TRACE" -e "trace=${point%@*}" -e "inject=${point%@*}:$2:when=$when")
    if [[ $point == *@* ]]; then words+=(--quiet=path-resolution -P "${point#*@}"); fi
    shift 2
    (($#)) || set -- sweep --enforce --format json
    words+=(sweepsafe "$@")
    rm -f "$TRACE"
    job_send ci "${words[*]@Q}"
}

# pause_after POINT [ARGUMENT...]: returns once it has made the call and stands still.
pause_after() {
    tampered_send "$1" signal=STOP "${@:2}" &&
        wait_until -t 30 grep -q 'stopped by SIGSTOP' "$TRACE" &&
        PAUSED_PID=$(pgrep --parent "$(pgrep --parent "$(job_pid ci)" --exact strace)")
}

# resume: lets it go on, and captures the rest.
resume() {
    kill -CONT "$PAUSED_PID" && capture job_wait ci
}

# kill_before POINT [ARGUMENT...]
kill_before() {
    tampered_send "$1" signal=KILL "${@:2}" && capture job_wait ci && expect_status 137
}

# fail_at POINT ERRNO [ARGUMENT...]: captures it. With ERRNO 0 the call succeeds, but does nothing.
fail_at() {
    local effect=error=$2
    if [[ $2 == 0 ]]; then effect=retval=0; fi
    tampered_send "$1" "$effect" "${@:3}" && capture job_wait ci || return
    grep -q INJECTED "$TRACE" || fail_with_output "it never came to $1"
}

# userdel_does LINE...: sweepsafe's userdel is now this bash code, in which `real` runs the real
# one and $call counts the calls from 1.
# shellcheck disable=SC2016
userdel_does() {
    : >"$SCRATCH/userdel.calls"
    write_script /usr/local/bin/userdel "echo \"\$*\" >>$SCRATCH/userdel.calls" \
        "call=\$(wc -l <$SCRATCH/userdel.calls)" 'arguments=("$@")' \
        'real() { /usr/sbin/userdel "${arguments[@]}"; }' "$@"
}

userdel_calls() {
    wc -l <"$SCRATCH/userdel.calls"
}

# kill_at_userdel [LINE]: an enforcing sweep dies when it starts userdel, which first runs LINE.
# shellcheck disable=SC2016,SC2120
kill_at_userdel() {
    userdel_does "${1:-}" 'rm "$0"' 'kill -KILL $PPID'
    sweep_under && expect_status 137
}

# on_remove_does LINE...: configures a hook, which runs this bash code with the library loaded.
on_remove_does() {
    write_script /usr/local/bin/hook 'set -e' "source $HARNESS/lib/host.bash" "$@"
    configure scope.on_remove=/usr/local/bin/hook
}
