#!/bin/bash
# The VM is a real systemd host, and a case can span a reboot.
# shellcheck source=tests/vm/case.bash
source "${0%/*}/../case.bash" || exit

step "systemd, logind, auditd and cron are up in boot $BOOT"
for unit in dbus systemd-logind auditd cron; do
    wait_until systemctl is-active --quiet "$unit"
done

if ((BOOT == 1)); then
    step 'the only network is loopback'
    expect_equal "$(ls /sys/class/net)" lo

    step "auditd records a job's useradd"
    job_start ci
    job ci tenant resident
    wait_until ausearch --input-logs --message ADD_USER >/dev/null

    step 'linger starts a user manager'
    loginctl enable-linger bunker-resident
    wait_until systemctl is-active --quiet "user@$(uid_of resident)"

    cat /proc/sys/kernel/random/boot_id >first-boot
    reboot_vm
fi

step 'the reboot kept the disk and emptied /run'
refute grep -qxFf first-boot /proc/sys/kernel/random/boot_id
expect_parts resident user home key
capture bunker list
expect_output resident
wait_until systemctl is-active --quiet "user@$(uid_of resident)"
