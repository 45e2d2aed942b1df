# shellcheck shell=bash
# The second act: two jobs with one hard-coded directory in /tmp. For a throwaway host only.

gate=$(realpath "${BASH_SOURCE[0]%/*}/gate")

# gates_overlap WANT [WRAPPER...]: the good build's gate runs while the broken one's waits for its
# boot. WANT is the score that the broken build then gets.
gates_overlap() {
    local wrapper=("${@:2}") good broken pid scores

    coproc GATE { "${wrapper[@]}" "$gate" broken FAIL; }
    pid=$!
    # bash closes its own copy as soon as the gate has ended.
    exec {scores}<&"${GATE[0]}"
    read -r <&"$scores" || die 'the gate did not start'
    good=$(echo | "${wrapper[@]}" "$gate" good PASS | tail -n 1)
    echo >&"${GATE[1]}"
    read -r broken <&"$scores"
    wait "$pid"
    exec {scores}<&-

    printf '    the %-6s build scores %s\n' good "$good" broken "$broken"
    outcome "the good build's score" "$good" 'PASS, from the log of the good build'
    outcome "the broken build's score" "$broken" "$1"
}

collision_play() {
    heading 'Act 2: two jobs, one directory'
    say 'Two boot gates overlap. Each empties /tmp/boot_tests, boots its build and reads the log.'
    say '$ gate'
    gates_overlap 'PASS, from the log of the good build'
    say '$ sweepsafe run --private-tmp -- gate'
    gates_overlap 'FAIL, from the log of the broken build' sweepsafe run --private-tmp --
}
