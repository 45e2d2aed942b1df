#!/usr/bin/env bats
# What goes with an agent besides its parts, so that the next owner of its name or uid inherits
# nothing; and last of all, its account.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../host/removal-bats

SPOOLS=(/var/spool/cron/crontabs /var/mail /var/lib/systemd/linger)

# Prints the owner of each System V segment, semaphore set and queue.
sysv_owners() {
    awk 'FNR == 1 { for (i = 1; i <= NF; i++) if ($i == "uid") at = i; next } { print $at }' \
        /proc/sysvipc/{shm,sem,msg} | xargs
}

# extras FILE...: makes these in /srv/extras.
extras() {
    mkdir -p /srv/extras && (cd /srv/extras && touch "$@")
}

@test "its crontab, mail and linger file go to the quarantine, and a neighbour's stay" {
    leak
    mkdir -p "${SPOOLS[@]}"
    for spool in "${SPOOLS[@]}"; do touch "$spool"/bunker-{leak,leak-2,neighbour}; done
    sweep_removes
    for spool in "${SPOOLS[@]}"; do
        expect_absent "$spool/bunker-leak"
        expect_present "$spool"/bunker-{leak-2,neighbour}
    done
    expect_equal "$(held bunker-leak | wc -l)" 4
}

@test "a crontab that is written while its processes still run goes too, and can come back" {
    leak
    start_as leak
    pause_after pidfd_send_signal
    echo '* * * * * true' >/var/spool/cron/crontabs/bunker-leak
    resume
    expect_removed
    expect_absent /var/spool/cron/crontabs/bunker-leak
    restores
    expect_present /var/spool/cron/crontabs/bunker-leak
}

@test "its /run/user directory is deleted, and a neighbour's stays" {
    leak
    mkdir -p /run/user/{1500,1501,15000}/bus
    sweep_removes
    expect_equal "$(echo /run/user/*)" '/run/user/15000 /run/user/1501'
}

@test "its System V objects go, and those of a neighbour in its group stay" {
    leak
    setpriv --reuid 1500 --regid 1501 --clear-groups ipcmk -M 4096 -S 2 -Q
    setpriv --reuid 1501 --regid 1500 --clear-groups ipcmk -M 1500 -S 1500 -Q
    sweep_removes
    expect_equal "$(sysv_owners)" '1501 1501 1501'
}

@test "its POSIX message queues go, even where they are not mounted" {
    leak
    as_leak touch /dev/mqueue/leaks
    setpriv --reuid 1501 touch /dev/mqueue/neighbours
    umount /dev/mqueue
    sweep_removes
    mount -t mqueue mqueue /dev/mqueue
    expect_equal "$(ls /dev/mqueue)" neighbours
}

@test "from /dev/shm only what is wholly its own goes, and to the quarantine" {
    leak
    mkdir -m 777 /dev/shm/roots
    as_leak sh -ec 'cd /dev/shm; mkdir -p own/sub; mkdir -m 777 mixed; ln -s /srv/data link
        touch segment own/sub/file mixed/own roots/given'
    setpriv --reuid 1501 touch /dev/shm/{neighbours,mixed/neighbours}
    sweep_removes
    expect_equal "$(find /dev/shm -mindepth 1 -name '.sweepsafe*' -prune -o -printf '%P\n' | sort | xargs)" \
        'mixed mixed/neighbours mixed/own neighbours roots roots/given'
    held segment /dev/shm/.sweepsafe-quarantine
}

@test "an IPC object that cannot be removed keeps the account, and so its uid" {
    leak
    for point in msgctl unlinkat@queue renameat@segment; do
        as_leak sh -c 'ipcmk -Q && touch /dev/mqueue/queue /dev/shm/segment'
        fail_at "$point:1+" EPERM
        expect_failure 'not permitted'
        expect_parts leak user
    done
    sweep_removes
}

@test "an agent with no account takes nothing of the uid that owns its files" {
    job_begin ci
    job ci install -d -o "$NEIGHBOUR_UID" /home/bunker-leak /run/bunker/leak
    mkdir -p /run/user/1501
    setpriv --reuid 1501 sh -c 'ipcmk -Q && touch /dev/shm/segment'
    sweep_removes
    expect_present /run/user/1501 /dev/shm/segment
    expect_equal "$(sysv_owners)" 1501
}

@test "extras named by id and by uid go to the quarantine" {
    configure 'scope.extra=/srv/extras/{id}.conf' 'scope.extra+=/srv/extras/user-{uid}.d' \
        'scope.extra+=/srv/missing/{id}'
    leak
    extras {leak,neighbour}.conf user-{1500,1501}.d
    sweep_removes
    expect_equal "$(cd /srv/extras && echo *)" 'neighbour.conf user-1501.d'
    held leak.conf
    held user-1500.d
}

@test "an extra does not make an agent" {
    configure 'scope.extra=/srv/extras/{id}'
    leak
    job_sh ci 'mkdir /srv/extras; touch /srv/extras/lonely'
    sweep_removes --settle 0
    expect_verdicts lonely=absent
    expect_present /srv/extras/lonely
}

@test "an extra that could be another agent's stays, whether that one is on the host or only listed" {
    configure 'scope.extra=/srv/extras/{id}' 'scope.extra+=/srv/extras/{id}'{here,listed,named,free}
    spawn leakhere
    register leaklisted bunker-leaknamed
    leak
    extras leak leak{here,listed,named,free}
    sweep_removes
    expect_equal "$(cd /srv/extras && echo *)" 'leakhere leaklisted leaknamed'
}

@test "an extra that could be another agent's is recognised behind a uid" {
    configure 'scope.extra=/srv/extras/{uid}-{id}' 'scope.extra+=/srv/extras/{uid}-{id}-log'
    tenant leak-log
    leak
    extras 1500-leak 1500-leak-log
    sweep_removes
    expect_equal "$(ls /srv/extras)" 1500-leak-log
}

@test "an extra that is another agent's part stays" {
    configure 'scope.extra=/etc/bunkerd/ssh/{id}-backup'
    tenant leak-backup
    leak
    sweep_removes
    intact leak-backup
}

@test "an extra that is also its own part is moved once" {
    configure 'scope.extra=/etc/bunkerd/ssh/{id}'
    leak
    sweep_removes
    restores
    refute grep quarantine <<<"${output#*keep_quarantine}"
    expect_parts leak user home key
}

@test "a link that the agent plants on the way to an extra is not followed" {
    configure 'scope.extra=/srv/extras/{id}/file'
    leak
    mkdir /srv/extras
    ln -s /srv/data /srv/extras/leak
    sweep_removes
}

@test "an extra that cannot be examined keeps the agent whole" {
    configure 'scope.extra=/srv/extras/{id}.conf'
    leak
    extras leak.conf
    fail_at statx@leak.conf:1+ EIO
    expect_report 3 leak=KEPT_UNSURE
    expect_reason leak 'cannot examine /srv/extras/leak.conf'
    intact leak
}

@test "the account goes last, by a plain userdel, and leaves no row" {
    before=$(account_rows)
    leak --groups users
    userdel_does "source $HARNESS/lib/host.bash" "parts_of leak >$SCRATCH/left" real
    sweep_removes
    expect_equal "$(<left) / $(<userdel.calls)" 'user / -- bunker-leak'
    expect_equal "$(account_rows)" "$before"
}

@test "a userdel that claims success is not believed" {
    leak
    userdel_does 'exit 0'
    sweep_under
    expect_failure 'left: the account bunker-leak'
    userdel_does real
    sweep_removes
}

@test "a userdel that refuses is tried three times, and quoted" {
    leak
    userdel_does 'echo "out of order" >&2' 'exit 1'
    sweep_under
    expect_failure 'status 1: out of order'
    expect_equal "$(userdel_calls)" 3
}

@test "the rows that a failing userdel leaves behind are cleared" {
    before=$(account_rows)
    leak --groups users
    userdel_does 'sed -i /^bunker-leak:/d /etc/passwd' 'exit 1'
    sweep_removes
    expect_equal "$(account_rows)" "$before"
}

@test "its group is not cleared while it has a member or is somebody's primary group" {
    leak
    job ci spawn other
    useradd --groups bunker-leak member
    useradd --gid bunker-other dependant
    userdel_does 'sed -i "/^$2:/d" /etc/passwd' 'exit 1'
    sweep_removes --settle 0
    gone other
    getent group bunker-leak bunker-other
    refute grep -E '^bunker-(leak|other):' /etc/{shadow,subuid,subgid}
}

@test "userdel is not started while a lock file names a live process" {
    leak
    userdel_does real
    printf %s $$ >/etc/shadow.lock
    pause_after openat@/etc/shadow.lock:5
    expect_equal "$(userdel_calls)" 0
    rm /etc/shadow.lock
    resume
    expect_removed
}

@test "a lock file whose process has gone is no obstacle" {
    leak
    printf %s "$(sh -c 'echo $$')" >/etc/passwd.lock
    sweep_removes
}

@test "the deadline ends the wait for a lock that is never freed" {
    leak
    holder=$(start_program lock-accounts)
    sweep_under -- --deadline 3s
    expect_failure 'locked until the deadline'
    expect_parts leak user
    kill "$holder"
    sweep_removes
}

@test "the deadline ends a userdel that hangs" {
    leak
    userdel_does 'exec sleep infinity'
    sweep_under -- --deadline 3s
    expect_failure 'userdel timed out'
    expect_equal "$(userdel_calls)" 1
}
