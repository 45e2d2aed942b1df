# shellcheck shell=bash
# Controls the stand-ins for bunker and squeue, which host_init puts in /usr/local/bin.

stand_ins_install() {
    install -m 755 "$HOST_LIB"/stand-ins/* /usr/local/bin
    install -m 666 /dev/null "$HARNESS/bunker.calls"
    lists
    bunker_mode healthy
    # shellcheck disable=SC2119 # an empty queue
    squeue_lists
}

# A probe may be reading the file, so it is replaced in one step.
stand_in_set() {
    local file=$HARNESS/$1
    shift
    if (($#)); then printf '%s\n' "$@"; fi >"$file.$BASHPID" && mv "$file.$BASHPID" "$file"
}

# lists [ID...]: from now on, bunker lists exactly these agents.
# shellcheck disable=SC2120
lists() {
    stand_in_set bunker.listed "$@"
}

# register ID...: bunker lists these too.
register() {
    printf '%s\n' "$@" >>"$HARNESS/bunker.listed"
}

# bunker_does LINE...: `bunker` runs this bash code, in which `table` prints the healthy answer and
# $call counts the calls from 1. Example: bunker_does '((call > 2)) && table'
bunker_does() {
    stand_in_set bunker.behaviour "$@"
}

# bunker_mode healthy|down|blank|cut|hang
bunker_mode() {
    case $1 in
    healthy) bunker_does table ;;
    down) bunker_does 'echo "bunker: connection refused" >&2' 'exit 1' ;;
    blank) bunker_does 'exit 0' ;;
    cut) bunker_does 'table | head -n -4' ;;
    hang) bunker_does 'sleep infinity' ;;
    *) fail "bunker_mode: no mode '$1'" ;;
    esac
}

# bunker_calls: prints how often bunker has run. $HARNESS/bunker.calls has each call's arguments.
bunker_calls() {
    wc -l <"$HARNESS/bunker.calls"
}

# squeue_lists [JOB[:STATE]...]: the queue holds exactly these jobs, by default RUNNING.
# shellcheck disable=SC2120
squeue_lists() {
    stand_in_set squeue.listed "$@"
}

# squeue_down: squeue fails until the next squeue_lists.
squeue_down() {
    rm "$HARNESS/squeue.listed"
}
