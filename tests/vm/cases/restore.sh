#!/bin/bash
# A restored user can log in, and auditd and the journal record removal, failure and restore.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

# log_in PASSWORD COMMAND: as somebody who is not root, so that su asks for the password.
log_in() {
    capture as_user nobody su --login bunker-leak --command "$2" <<<"$1"
}

# audited REGEX: ausearch finds a record of sweepsafe's that matches.
audited() {
    ausearch --input-logs --message TRUSTED_APP --raw | grep -E "op=sweepsafe .*$1" >/dev/null
}

# logged REGEX: so does journalctl.
logged() {
    journalctl --quiet --identifier sweepsafe --grep "$1" >/dev/null
}

step 'a job leaks a user'
wait_until systemctl is-active --quiet auditd
groupadd builders
job_begin ci
run=$(job_run ci)
job ci spawn leak -- --groups builders --shell /bin/bash
tenant neighbour

step 'it has a password, a file, a crontab and linger'
chpasswd <<<'bunker-leak:open sesame'
as_user bunker-leak tee /home/bunker-leak/notes <<<'worth keeping' >/dev/null
crontab -u bunker-leak - <<<'0 0 29 2 * true'
linger leak
uid=$(uid_of leak)
identity=$(id bunker-leak)

step 'a removed user cannot log in'
job_sweep ci --enforce
expect_report 0 leak=DELETED neighbour=KEPT_LIVE
expect_no_trace leak "$uid"
log_in 'open sesame' true
expect_stderr 'does not exist'

step 'ausearch and the journal have the removal, with the run id and the reason'
wait_until audited "run=\"$run\" agent=\"leak\" outcome=\"DELETED\" reason=[0-9A-F]+ .*res=success"
wait_until logged "^DELETED agent=leak run=$run reason=made by this run"

step 'restore brings back the password, groups, home, crontab and linger'
capture sweepsafe restore leak
expect_status 0
expect_parts leak user home key
wait_until systemctl is-active --quiet "user@$uid"
expect_lingering leak
expect_equal "$(crontab -u bunker-leak -l)" '0 0 29 2 * true'
log_in 'open sesame' 'id; cat notes; systemctl --user is-active default.target'
expect_status 0
expect_equal "$output" "$identity"$'\nworth keeping\nactive'
log_in 'wrong' true
expect_stderr 'Authentication failure'
pwck --read-only --quiet
grpck --read-only
wait_until audited 'agent="leak" outcome="RESTORED" .*res=success'

step 'a failed removal is recorded as a failure'
configure 'scope.on_remove=exit 1'
job_begin ci
run=$(job_run ci)
job ci spawn stuck
job_sweep ci --enforce
expect_report 1 stuck=FAILED
wait_until audited "run=\"$run\" agent=\"stuck\" outcome=\"FAILED\" .*res=failed"

step 'nothing is recorded against the tenant'
refute audited 'agent="neighbour"'
intact neighbour
