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
