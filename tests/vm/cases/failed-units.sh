#!/bin/bash
# systemd keeps a failed unit, and with it the name that the id's next agent needs.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

use_bunker_configuration

# crashed ID: gives the agent a unit that has failed.
crashed() {
    refute systemd-run --quiet --wait --unit "bunker-run-$1-0123abcd" --uid "bunker-$1" false
}

step 'a leak has a unit that has failed, and one that fails when it is stopped'
job_begin ci
job ci spawn leak
tenant neighbour
uid=$(uid_of leak)
crashed leak
crashed neighbour
start_unit leak bunker-docker-leak sh -c 'trap "exit 1" TERM; sleep infinity & touch ~/ready; wait'
wait_until test -e /home/bunker-leak/ready

step "both go with it, and the tenant's failure stays on show"
job_sweep ci --enforce
expect_report 0 leak=DELETED neighbour=KEPT_LIVE
expect_equal "$(units_matching 'bunker-*')" bunker-run-neighbour-0123abcd.service
expect_no_trace leak "$uid"
intact neighbour
