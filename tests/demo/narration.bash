# shellcheck shell=bash
# What the demo prints, and its tally of outcomes.

passed=0 failed=0

die() {
    echo "demo: $*" >&2
    exit 1
}

heading() {
    printf '\n== %s ==\n' "$1"
}

# say LINE...: a paragraph.
say() {
    echo
    printf '%s\n' "$@"
}

# outcome WHAT GOT WANT
outcome() {
    if [[ $2 == "$3" ]]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "WRONG: $1 should be '$3' but is '$2'" >&2
    fi
}

conclude() {
    say "$passed passed, $failed failed"
    ((failed == 0))
}
