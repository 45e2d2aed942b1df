#!/bin/bash
# The watcher tells a job's work from a daemon's, through systemctl and through sudo.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

# Like bunkerd in mid-spawn, it makes an agent for each request and does not list it yet.
write_script /usr/local/bin/spawner <<'SCRIPT'
source /var/lib/harness/lib/host.bash
while read -r id; do
    spawn "$id" && touch "$SCRATCH/spawned-$id"
done <>"$SCRATCH/requests"
SCRIPT
write_file /etc/systemd/system/spawner.service <<'UNIT'
[Service]
ExecStart=/usr/local/bin/spawner
UNIT
mkfifo --mode 666 requests
systemctl daemon-reload
systemctl start spawner
spawn earlier
sudoer runner

# job_asks_daemon JOB ID: the job restarts the daemon, and has it spawn. Then the daemon exits, so
# that the agent would go if its maker were taken for the job's descendant.
job_asks_daemon() {
    job "$1" as_root systemctl restart spawner
    job_sh "$1" "echo $2 >requests"
    wait_until test -e "spawned-$2"
    job "$1" as_root systemctl stop spawner
}

step 'doctor finds all that it needs in this kernel'
capture sweepsafe doctor
expect_status 0

for user in root runner; do
    step "a job of $user's loses its own agents, but not those of a daemon that it restarted"
    job_start "$user" "$user"
    job_begin "$user"
    job "$user" spawn "$user-leak"
    job "$user" spawn "$user-listed"
    register "$user-listed"
    job "$user" setsid --fork bash -c \
        "source $HARNESS/lib/host.bash; spawn $user-detached; echo \$\$ >$user.pid"
    wait_until test -s "$user.pid"
    wait_until process_ended "$(<"$user.pid")"
    job_asks_daemon "$user" "$user-daemons"
    spawn "$user-others"
    job_sweep "$user" --enforce
    expect_report 0 "$user-"{leak,detached}=DELETED "$user-"{daemons,others}=KEPT_YOUNG \
        "$user-listed=KEPT_LIVE" earlier=KEPT_SNAPSHOT
    gone "$user-"{leak,detached}
    intact "$user-"{daemons,others,listed} earlier
done

step "\`sudo sweepsafe run --user\` follows its command through a second sudo"
capture job runner sudo sweepsafe run --enforce --user runner --format json --output report -- \
    sudo useradd --create-home bunker-wrapped
expect_status 0
capture cat report
expect_verdicts wrapped=DELETED runner-daemons=KEPT_SNAPSHOT
gone wrapped

step "the runner's hooks sweep a job, though each is a process of its own"
job runner export GITHUB_RUN_ID=7 GITHUB_RUN_ATTEMPT=1 GITHUB_STEP_SUMMARY=/home/runner/summary
job runner "$CHECKOUT/contrib/github-runner/job-started.sh"
job runner spawn hooked
spawn bystander
job runner "$CHECKOUT/contrib/github-runner/job-completed.sh" >/dev/null
grep -q 'DELETED.*hooked' /home/runner/summary
gone hooked
intact bystander earlier
