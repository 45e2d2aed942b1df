#!/usr/bin/env bats
# The table of tests/chaos/broken-guards keeps up with the sources and the tests.
# bats file_tags=no-host
# run-bats: timeout=120

# shellcheck source=tests/host/checks.bash
source "$BATS_TEST_DIRNAME/../host/checks.bash"

SCRIPT=$BATS_TEST_DIRNAME/../chaos/broken-guards

# check_entry FROM TEST: captures the check of a table with one entry about the verdict.
check_entry() {
    printf '%s\n' 'guard a sample' 'file policy/verdict.c' "from $1" 'to false' "test $2" \
        >"$BATS_TEST_TMPDIR/table"
    capture "$SCRIPT" --check-table -t "$BATS_TEST_TMPDIR/table"
}

expect_entry_refused() {
    expect_status 1 && expect_output "$1.*0 passed, 1 failed\$"
}

@test "every guard's text stands once in its file, and its test exists" {
    capture "$SCRIPT" --check-table
    expect_status 0
    expect_output "^.$(cat "${SCRIPT%/*}"/guards/*.table | grep -c '^guard ') passed, 0 failed\$"
}

@test "a guard's text is found whatever its white space, and must be there exactly once" {
    check_entry 'structdecision   verdict_decide (' 'unit: verdict'
    expect_status 0
    check_entry 'verdict_d.cide' 'unit: verdict'
    expect_entry_refused 'not found'
    check_entry 'return' 'unit: verdict'
    expect_entry_refused 'more than once'
}

@test "a guard's test must exist, and must need a throwaway host" {
    check_entry verdict_decide 'unit: absent'
    expect_entry_refused 'no unit suite'
    check_entry verdict_decide 'rule.bats: the'
    expect_entry_refused 'no test'
    check_entry verdict_decide "guard-table.bats: $BATS_TEST_DESCRIPTION"
    expect_entry_refused 'without a throwaway host'
}

@test "an entry with a line missing is refused, not skipped" {
    printf '%s\n' 'guard one' 'file policy/verdict.c' 'guard two' >"$BATS_TEST_TMPDIR/table"
    capture "$SCRIPT" --check-table -t "$BATS_TEST_TMPDIR/table"
    expect_status 2
    expect_stderr 'table:3: guard cannot follow file'
}
