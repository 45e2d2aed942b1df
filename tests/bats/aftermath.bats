#!/usr/bin/env bats
# After a crash, a mistake or a dead job, the way back must harm nobody and must stay open.
# shellcheck disable=SC2016 # jobs and stand-ins expand their own variables

load ../host/removal-bats

CRONTAB=/var/spool/cron/crontabs/bunker-leak

sweep_dies_after_userdel() {
    leak
    echo '* * * * * old-job' >"$CRONTAB"
    kill_at_userdel real
    gone leak
}

@test "a listed successor without a home is not given the leak's files" {
    sweep_dies_after_userdel
    useradd --no-create-home --uid "$LEAK_UID" bunker-leak
    spawn_key leak
    register leak
    reap --enforce
    expect_report 0 leak=KEPT_LIVE
    expect_parts leak user key
    expect_absent "$CRONTAB"
}

@test "an unfinished removal is not restored into its successor" {
    sweep_dies_after_userdel
    spawn leak -- --uid "$LEAK_UID"
    capture sweepsafe restore leak
    expect_status 1
    expect_stderr 'is taken'
    expect_absent "$CRONTAB"
}

@test "where an id has recurred, each removal can be restored in turn" {
    for data in earlier later; do
        spawn again
        echo "$data" >/home/bunker-again/data
        reap --enforce --only again
        expect_report 0 again=DELETED
    done
    for data in later earlier; do
        sweepsafe restore again
        expect_equal "$(</home/bunker-again/data)" "$data"
        userdel --remove bunker-again
        rm /etc/bunkerd/ssh/again
    done
}

@test "an agent that is listed while systemctl hangs keeps its files" {
    mkdir -p /run/systemd/system
    write_script /usr/local/bin/systemctl "source $HARNESS/lib/host.bash" \
        'if [[ $* == *reset-failed* ]]; then register orphan; sleep infinity; fi'
    spawn orphan
    reap --enforce --only orphan --deadline 12s
    expect_verdicts orphan=KEPT_LIVE
    intact orphan
}

@test "the emergency stop keeps the quarantine from being purged" {
    leak
    sweep_removes
    configure policy.keep_quarantine=0
    drop_in stop <<<$'[scope]\nprotect = *'
    reap --enforce
    sweepsafe why --format json leak | jq --exit-status .restorable
    rm /etc/sweepsafe/conf.d/stop.conf
    reap --enforce
    sweepsafe why --format json leak | jq --exit-status '.restorable | not'
}

@test "a dead job's failing probe is not charged to the host's probe of that name and command" {
    configure 'probe.command=test "$SERVER" != gone && bunker list --status all' probe.env=SERVER=gone
    cp "$CONFIG" job.conf
    sed -i s/SERVER=gone/SERVER=local/ "$CONFIG"
    spawn orphan
    job_begin ci --config "$PWD/job.conf"
    job ci spawn leak
    job_kill ci
    reap --enforce
    expect_verdicts leak=KEPT_UNSURE orphan=KEPT_YOUNG
    expect_reason leak '--only leak'
}

@test "a purge leaves the modes in a lane that is still in use" {
    useradd --create-home dev
    write_file "$SCRATCH/lanes.conf" <<<$'[policy]\nkeep_lanes = 1d'
    run_lane=(as_user dev sweepsafe run --config "$SCRATCH/lanes.conf" --)
    lane=$("${run_lane[@]}" sh -c 'mkdir -m 555 "$SWEEPSAFE_DIR/served"; echo "$SWEEPSAFE_DIR"')
    pid=$(cd "$lane/served" && detach setpriv --reuid dev --regid dev --clear-groups sleep infinity)
    wait_until grep -qx sleep "/proc/$pid/comm"
    sed -i s/1d/0/ "$SCRATCH/lanes.conf"
    "${run_lane[@]}" true
    expect_equal "$(stat -c %a "$lane/served")" 555
}

@test "make clean ignores a BUILD from the environment" {
    expect_equal "$(BUILD=/srv/data make --no-print-directory -n -C "$CHECKOUT" clean)" 'rm -rf build'
}
