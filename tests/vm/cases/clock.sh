#!/bin/bash
# Stepping the clock a month forward ages nothing, with or without a reboot.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

month_passes() {
    date --set '+31 days' >/dev/null
}

if ((BOOT == 1)); then
    step 'there is an agent in quarantine, a lane, a watched orphan and a live run'
    spawn orphan
    sweepsafe run --enforce --quiet -- bash -c 'useradd --create-home bunker-removed; printenv SWEEPSAFE_DIR' >lane
    gone removed
    reap --enforce
    expect_report 0 orphan=KEPT_YOUNG
    job_begin ci
    job ci spawn leak
    spawn spawning
    month_passes

    step 'the run has not outlived its ttl, and the orphan is not due'
    reap --enforce
    expect_report 0 leak=KEPT_PEER spawning=KEPT_PEER orphan=KEPT_YOUNG

    step "the sweep removes the run's own agent, and another's spawn has not settled"
    job_sweep ci --enforce
    expect_report 0 leak=DELETED spawning=KEPT_YOUNG orphan=KEPT_SNAPSHOT
    intact spawning orphan
    reboot_vm
fi

step 'a host that boots into a later month finds no orphan due'
month_passes
reap --enforce
expect_report 0 spawning=KEPT_YOUNG orphan=KEPT_YOUNG
expect_parts spawning user home key
expect_parts orphan user home key

step 'neither the lane nor the quarantine has expired'
test -d "$(<lane)"
capture sweepsafe restore removed
expect_status 0
expect_parts removed user home
