#!/usr/bin/env bats
# A command is the same bare and under `sweepsafe run`: one table of commands, run both ways.
# shellcheck disable=SC2016 # commands expand their own variables

load ../host/removal-bats
load ../host/runs
load scenes

# Each row: how the caller starts it | what is sent once it says "ready" | the command.
# ../host/observe explains the first two.
TABLE=(
    'plain||echo out; echo err >&2; exit 7'
    'plain||cat; exit 255'
    'plain||kill -TERM $$'
    'plain||ulimit -c 0; kill -SEGV $$'
    'plain||exec ls /proc/self/fd'
    'extra-fd||echo ninth >&9; exec ls /proc/self/fd'
    'closed-stdin||exec ls /proc/self/fd'
    'plain||cat /proc/self/limits; umask; pwd; nice; id'
    'plain||env | grep -vE "^(_|SWEEPSAFE_(RUN|DIR|TOKEN))=" | sort'
    'plain||exec grep -E "^(Sig(Blk|Ign|Pnd)|ShdPnd|Cap|NoNewPrivs)" /proc/self/status'
    'odd-signals||exec grep -E "^Sig(Blk|Ign)" /proc/self/status'
    'awaits-eof||exec >&-; until [[ -e eof ]]; do sleep 0.02; done'
    'plain||exec > >(sleep 0.2; exec tac); seq 30000'
    'terminal||[[ -t 0 && -t 1 && -t 2 ]] && stty size && ps -o pgid=,tpgid= $$ | awk "{ print \$1 == \$2 }"'
    'plain|top:TERM top:INT top:HUP top:QUIT top:USR1 top:USR2 top:ALRM top:WINCH top:PIPE top:CHLD top:RTMIN|exec signal-log'
    'plain|group:INT group:USR1 group:HUP group:RTMIN group:RTMIN|exec signal-log'
    'plain|group:USR1 top:USR1 group:USR1|exec signal-log'
    'plain|top:INT top:INT top:INT|exec signal-log'
    'plain|group:INT top:USR2|exec signal-log --own-group'
    'odd-signals|top:HUP|exec signal-log'
    'terminal|key:C key:C key:backslash resize key:Z|exec signal-log'
    'plain|top:TERM|echo ready; exec sleep 100'
    'plain|group:INT|echo ready; exec sleep 100'
    'job-control|group:TSTP stopped group:CONT top:TERM|echo ready; exec sleep 100'
    'job-control|top:TSTP stopped top:CONT top:TERM|echo ready; exec sleep 100'
)

setup() {
    removal_setup
    build_program signal-log
}

# same_under WRAPPER...: every row gives what it gives bare.
same_under() {
    local row how sends command bare wrapped
    for row in "${TABLE[@]}"; do
        IFS='|' read -r how sends command <<<"$row"
        bare=$("$HARNESS/lib/observe" "$how" "$sends" bash -c "$command") || fail "bare: $row"
        wrapped=$("$HARNESS/lib/observe" "$how" "$sends" "$@" bash -c "$command") || fail "wrapped: $row"
        [[ $bare == "$wrapped" ]] || fail "$row" "$(diff <(echo "$bare") <(echo "$wrapped") | head -20)"
    done
}

@test "a table of commands does the same bare and in a dry run" {
    same_under sweepsafe run --quiet --strays all --
}

@test "a table of commands does the same bare and under --enforce" {
    same_under sweepsafe run --quiet --strays all --enforce --
}

@test "a table of commands does the same bare and in a run within a run" {
    same_under sweepsafe run --quiet -- sweepsafe run --quiet --
}

@test "a table of commands does the same bare and after exec by a shell that has children" {
    write_script step 'sleep 100 &>/dev/null </dev/null 9>&- &' 'exec sweepsafe run --quiet -- "$@"'
    mapfile -t TABLE < <(printf '%s\n' "${TABLE[@]}" | grep -E '^(plain|terminal|job-control)\|[a-z]')
    same_under ./step
}

@test "the comparison tells a wrapper that shows" {
    TABLE=('plain|top:USR1|exec signal-log')
    refute same_under timeout --foreground 100
}

@test "Ctrl-C ends the loop of the shell that called run" {
    write_script loop 'for _ in 1 2; do sweepsafe run --quiet -- bash -c "echo >>turns; exec sleep 100"; done'
    terminal_start ci ./loop
    await turns
    type_keys '\003'
    finish ci
    expect_equal "$(wc -l <turns)" 1
}

@test "a command that somebody stops and continues by its pid does not leave run stopped" {
    start ci sweepsafe run -- bash -c 'echo $$ >pid; kill -STOP $$; exit 7'
    wait_until test -s pid
    wait_until grep -q 'T (stopped)' "/proc/$(<pid)/status"
    kill -CONT "$(<pid)"
    finish ci
    expect_status 7
}

@test "a command that stops itself at a shell's terminal gives the prompt back, and fg goes on" {
    terminal_start ci 'exec bash --norc -i'
    type_keys "sweepsafe run -- bash -c 'kill -STOP \$\$; : >continued'\n: >prompt\n"
    await prompt
    expect_absent continued
    type_keys 'fg\n'
    await continued
}

@test "a limit on file sizes that the database cannot meet is named" {
    capture bash -c 'ulimit -f 1; exec sweepsafe run -- touch ran'
    expect_status 125
    expect_stderr '^sweepsafe: '
}
