#!/bin/bash
# A run that a reboot leaves open is finished by the next reap.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

if ((BOOT == 1)); then
    use_bunker_configuration
    spawn orphan
    job_begin ci
    job_run ci >run-id
    job ci spawn leak
    job ci tenant listed
    spawn spawning
    linger leak
    uid_of leak >uid

    step 'while the job lives, reap leaves its agents alone'
    reap --enforce
    expect_report 0 leak=KEPT_PEER spawning=KEPT_PEER orphan=KEPT_YOUNG listed=KEPT_LIVE
    reboot_vm
fi

step 'after the reboot the run is still open, and linger has started the leak again'
wait_until systemctl is-active --quiet "user@$(<uid)"
capture sweepsafe audit --format json
expect_equal "$(jq --raw-output '.open_runs[].id' <<<"$output")" "$(<run-id)"

step "reap removes the run's own agent, and nobody else's"
reap --enforce
expect_report 0 leak=DELETED spawning=KEPT_YOUNG orphan=KEPT_YOUNG listed=KEPT_LIVE
expect_no_trace leak "$(<uid)"
for id in spawning orphan listed; do
    expect_parts "$id" user home key
done

step 'the run is closed, and why names it'
capture sweepsafe audit --format json
expect_json '.open_runs == []'
capture sweepsafe why leak
expect_output "$(<run-id)"
