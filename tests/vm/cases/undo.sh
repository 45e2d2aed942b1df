#!/bin/bash
# An agent that is listed in mid-removal gets back its linger and its user manager.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

configure policy.max_answer_age=0

step 'the daemon lists the agent only once its linger is off'
job_begin ci
job ci spawn late
linger late
uid=$(uid_of late)
bunker_does '[[ -e /var/lib/systemd/linger/bunker-late ]] || echo late >/var/lib/harness/bunker.listed' table
# Within a removal an answer is good for a second, which a fast host might not use up.
write_script /usr/local/bin/loginctl '/usr/bin/loginctl "$@" && sleep 1.1'

step 'the sweep undoes what it has done'
job_sweep ci --enforce
expect_verdicts late=KEPT_LIVE
intact late
wait_until systemctl is-active --quiet "user@$uid"
expect_lingering late

step 'another is listed while its user manager is still stopping'
# shellcheck disable=SC2016 # the script's own argument
write_script /usr/local/bin/loginctl '/usr/bin/loginctl "$@" || exit' \
    '[[ $1 != enable-linger || ! -e /tmp/held ]] || touch /tmp/may-stop'
job_begin ci
job ci spawn slow
linger slow
uid=$(uid_of slow)
as_user bunker-slow env XDG_RUNTIME_DIR="/run/user/$uid" systemd-run --user --quiet \
    --property 'ExecStop=/bin/sh -c "until test -e /tmp/may-stop; do sleep 1; done"' sleep infinity
touch /tmp/held
manager=$(systemctl show --value --property InvocationID "user@$uid")
bunker_does "systemctl is-active --quiet user@$uid || echo slow >>/var/lib/harness/bunker.listed" table
job_sweep ci --enforce
expect_verdicts slow=KEPT_LIVE late=KEPT_LIVE
intact slow

step 'a new manager follows the old one'
wait_until systemctl is-active --quiet "user@$uid"
expect_lingering slow
refute test "$(systemctl show --value --property InvocationID "user@$uid")" = "$manager"
