#!/usr/bin/env bats
# Guards that no test of a whole feature would miss if they were gone.
# shellcheck disable=SC2016 # jobs and hooks expand their own variables

load ../host/removal-bats
load scenes

@test "--output //dev/stdout prints the report, and leaves the link in place" {
    target=$(readlink /dev/stdout)
    capture sweepsafe audit --format json --output //dev/stdout
    expect_report 0 neighbour=KEPT_LIVE
    expect_equal "$(readlink /dev/stdout)" "$target"
}

@test "as process 1 of a pid namespace, run keeps its watcher to the end" {
    write_script suite 'set -e' "source $HARNESS/lib/host.bash" \
        '[[ $(</proc/1/comm) == sweepsafe ]]' 'spawn leak'
    capture unshare --pid --fork --mount-proc \
        sweepsafe run --enforce --format json --output report -- ./suite
    expect_status 0
    output=$(<report)
    expect_swept 0 leak=DELETED neighbour=KEPT_LIVE
    expect_reason leak 'made by this run'
    # A watcher that was ended early leaves its proofs behind, but draws a note.
    expect_json '.notes == []'
}
