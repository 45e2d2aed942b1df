#!/bin/bash
# A logind that never answers holds up no removal, and revives nothing when it wakes.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

use_bunker_configuration

job_begin ci
job ci spawn leak
tenant neighbour
for id in leak neighbour; do
    linger "$id"
    start_unit "$id" "bunker-docker-$id"
done
uid=$(uid_of leak)
neighbours=$(processes_of neighbour)

step 'logind is stopped, and answers nobody'
logind=$(systemctl show --value --property MainPID systemd-logind)
kill -STOP "$logind"
capture timeout 2 loginctl list-users
expect_status 124

step 'the sweep removes the leak within its deadline'
job_sweep ci --enforce --deadline 60s
expect_report 0 leak=DELETED neighbour=KEPT_LIVE
expect_no_trace leak "$uid"
grep -qE '^State:\s+T' "/proc/$logind/status"
refute pgrep --exact loginctl

step "once logind wakes, the uid's next owner inherits nothing"
spawn_user heir --uid "$uid"
kill -CONT "$logind"
wait_until logind_forgot "$uid"
expect_equal "$(process_count "$uid")" 0
refute test -e "/run/user/$uid"
expect_equal "$(ls /var/lib/systemd/linger)" bunker-neighbour

step 'the tenant has noticed nothing'
intact neighbour
expect_lingering neighbour
expect_equal "$(processes_of neighbour)" "$neighbours"
