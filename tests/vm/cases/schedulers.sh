#!/bin/bash
# Real cron and the real timer each reap an orphan, from the files in contrib/.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

# Both orphans have processes.
configure policy.settle=1s policy.orphan_after=1s policy.spare_forgotten=never \
    'scope.unit=bunker-docker-{id}.service'
tenant neighbour

cron_passes_are() {
    local ended
    ended=$(journalctl --quiet --identifier CRON --grep 'session closed for user root' | wc -l)
    ((ended == $1))
}

# cron_pass N: sets the clock to just before one of the entry's times, and waits for the job's end.
cron_pass() {
    systemctl stop cron
    date --set "tomorrow 12:09:45" >/dev/null
    systemctl start cron
    wait_until -t 240 cron_passes_are "$1"
}

service_property() {
    systemctl show --value --property "$1" sweepsafe-reap.service
}

service_has_ended() {
    [[ $(service_property ActiveState) != activating ]]
}

step "cron's first pass only watches the orphan, and its second removes it"
spawn first
uid=$(uid_of first)
start_unit first bunker-docker-first
install -m 644 "$CHECKOUT/contrib/cron/sweepsafe" /etc/cron.d
cron_pass 1
intact first
cron_pass 2
expect_no_trace first "$uid"
intact neighbour
rm /etc/cron.d/sweepsafe

step 'the timer starts no pass at once'
spawn second
uid=$(uid_of second)
linger second
install -m 644 "$CHECKOUT"/contrib/systemd/sweepsafe-reap.{service,timer} /etc/systemd/system
systemctl enable --quiet --now sweepsafe-reap.timer
expect_equal "$(service_property ExecMainPID)" 0

step 'with its minutes turned into seconds, it removes an orphan'
sed -i -E 's/^(On\w+Sec=[0-9]+)min$/\1s/; /^\[Timer\]/a AccuracySec=1s' \
    /etc/systemd/system/sweepsafe-reap.timer
systemctl daemon-reload
wait_until -t 240 journalctl --quiet --identifier sweepsafe --grep '^DELETED agent=second' >/dev/null
systemctl stop sweepsafe-reap.timer
wait_until service_has_ended
expect_no_trace second "$uid"
intact neighbour
expect_equal "$(service_property Result)" success
