# shellcheck shell=bash
# For tests of `sweepsafe run`: commands in the background or on a terminal, and lanes. Load it
# after bats.bash.

declare -gA STARTED

# job_script NAME [LINE...]: writes ./NAME, a script that has the test library, from the lines or
# else from stdin. It stops at its first failing command.
job_script() {
    {
        echo "source $HARNESS/lib/host.bash"
        echo 'set -e'
        if (($# > 1)); then printf '%s\n' "${@:2}"; else cat; fi
    } | write_script "$SCRATCH/$1"
}

# start NAME COMMAND...: starts COMMAND in a session of its own, with no signal ignored. Its pid
# and process group are ${STARTED[NAME]}. It reads $START_INPUT, if set.
start() {
    env --default-signal setsid "${@:2}" >"$SCRATCH/$1.out" 2>"$SCRATCH/$1.err" \
        <"${START_INPUT:-/dev/null}" 3>&- 4>&- &
    STARTED[$1]=$!
}

# send SIGNAL NAME: signals the top process alone, as GitHub does.
send() {
    kill -s "$1" "${STARTED[$2]}"
}

# finish NAME: waits for it, and leaves what `capture` does.
# shellcheck disable=SC2034 # for the expect_ functions
finish() {
    wait_until -t 40 process_ended "${STARTED[$1]}" || return
    status=0
    wait "${STARTED[$1]}" || status=$?
    output=$(<"$SCRATCH/$1.out")
    stderr=$(<"$SCRATCH/$1.err")
}

# await FILE...: waits until each exists.
await() {
    local file
    for file; do wait_until -t 30 test -e "$file" || return; done
}

# on_terminal SCRIPT: captures what a colour terminal shows of this bash code, as stdout.
on_terminal() {
    capture env TERM=xterm SHELL=/bin/bash script --quiet --return --command "$1" /dev/null </dev/null
}

# terminal_start NAME SCRIPT, type_keys TEXT: the same in the background, with a keyboard. TEXT may
# have backslash escapes.
terminal_start() {
    mkfifo "$SCRATCH/keyboard" && exec {KEYBOARD}<>"$SCRATCH/keyboard" || return
    START_INPUT=$SCRATCH/keyboard start "$1" \
        env TERM=xterm SHELL=/bin/bash script --quiet --return --command "$2" /dev/null
}

type_keys() {
    printf '%b' "$1" >&"$KEYBOARD"
}

# lanes_only [CHANGE...]: a configuration with no scope and no probe.
lanes_only() {
    configure scope= probe= "$@"
}

# lane_count: prints how many lanes are on disk.
lane_count() {
    find /var/tmp -maxdepth 1 -name 'sweepsafe-*' | wc -l
}

# new_lane [FLAG...]: prints the directory of a run that has come and gone.
new_lane() {
    sweepsafe run --quiet "$@" -- printenv SWEEPSAFE_DIR
}

# expect_absent PATH...
expect_absent() {
    local path
    for path; do
        [[ ! -e $path && ! -L $path ]] || fail "should not exist: $path" || return
    done
}

# expect_plain_text TEXT: valid UTF-8 with no control or direction character but the newline.
expect_plain_text() {
    iconv -f UTF-8 -t UTF-8 <<<"$1" >/dev/null || fail "not UTF-8: ${1@Q}" || return
    ! LC_ALL=C.UTF-8 grep -qaP '[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]' <<<"$1" || fail "not plain text: ${1@Q}"
}
