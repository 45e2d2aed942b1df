#!/bin/bash
# A removal leaves nothing of an agent in systemd, and touches nothing of its neighbour's.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

use_bunker_configuration

step 'a leak and a tenant each have linger, a user manager and units that restart'
job_begin ci
job ci spawn web
tenant web-2
for id in web web-2; do
    linger "$id"
    start_unit "$id" "bunker-docker-$id"
    start_unit "$id" "bunker-run-$id-0123abcd"
done
uid=$(uid_of web)
neighbours=$(processes_of web-2)

step 'a dry run stops none of it'
leaked=$(processes_of web)
job_sweep ci
expect_report 0 web=WOULD_DELETE web-2=KEPT_LIVE
expect_equal "$(processes_of web)" "$leaked"
expect_lingering web

step 'the leak leaves no process, unit, linger file or /run/user entry'
job_sweep ci --enforce
expect_report 0 web=DELETED web-2=KEPT_LIVE
expect_no_trace web "$uid"
no_units bunker-run-web-0123abcd.service
wait_until logind_forgot "$uid"
wait_until no_units "user-$uid.slice"

step "a glob that also fits the tenant's unit stops only the leak's"
configure 'scope.unit=bunker-run-{id}-*.service'
job_begin ci
job ci spawn web
uid=$(uid_of web)
start_unit web bunker-run-web-first
start_unit web bunker-run-web-second
job_sweep ci --enforce
expect_report 0 web=DELETED web-2=KEPT_LIVE
expect_no_trace web "$uid"
expect_equal "$(units_matching 'bunker-run-*')" bunker-run-web-2-0123abcd.service

step "a unit that ignores TERM goes before a deadline that is shorter than systemd's patience"
use_bunker_configuration
job_begin ci
job ci spawn deaf
uid=$(uid_of deaf)
start_unit deaf bunker-docker-deaf env --ignore-signal=TERM sleep infinity
job_sweep ci --enforce --deadline 60s
expect_report 0 deaf=DELETED
expect_no_trace deaf "$uid"

step 'a login session goes with its user'
job_begin ci
job ci spawn visitor
uid=$(uid_of visitor)
detach su --login bunker-visitor --command 'touch arrived; exec sleep infinity' >/dev/null
wait_until test -e /home/bunker-visitor/arrived
systemctl is-active --quiet "user@$uid"
job_sweep ci --enforce
expect_report 0 visitor=DELETED
expect_no_trace visitor "$uid"
wait_until logind_forgot "$uid"
wait_until no_units "user-$uid.slice" "user@$uid.service"

step "the tenant's processes are the ones that it started with"
intact web-2
expect_lingering web-2
expect_equal "$(processes_of web-2)" "$neighbours"
