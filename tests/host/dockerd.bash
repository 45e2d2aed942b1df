# shellcheck shell=bash
# Debian's real Docker, on a throwaway host. Load it after engine.bash. tests/setup unpacks it.
#
# The machine's cgroups and kernel settings are shared with the host, so the engine sees both
# read-only, and its containers run without a cgroup.

UNPACKED=/var/cache/sweepsafe-tests
KINDS=container,network,volume

dockerd_prepare() {
    local path program
    for program in dockerd docker containerd containerd-shim-runc-v2 crun; do
        path=$(PATH=$UNPACKED/usr/bin:$UNPACKED/usr/sbin type -P "$program") ||
            skip 'there is no Docker; make setup check unpacks one'
        ln -s "$path" /usr/local/bin
    done
    for path in /proc/sys/{fs,kernel,vm}; do mount --bind --read-only "$path" "$path"; done
    unshare --cgroup mount --types cgroup2 --read-only cgroup2 /sys/fs/cgroup
    mount --make-rshared /
    touch /etc/resolv.conf
    write_script /usr/local/bin/runc <<'SCRIPT'
if [[ $* =~ --bundle\ ([^ ]+) ]]; then
    file=${BASH_REMATCH[1]}/config.json
    spec=$(jq 'del(.mounts[] | select(.type == "cgroup")) |
        .linux |= del(.cgroupsPath, .resources) | .process |= del(.oomScoreAdj, .rlimits)' "$file")
    echo "$spec" >"$file"
fi
exec crun --cgroup-manager disabled "$@"
SCRIPT
}

# dockerd_start NAME: an engine at /run/NAME.sock.
dockerd_start() {
    local name=$1
    DETACH_LOG=$HARNESS/$name.log detach dockerd --host "unix:///run/$name.sock" \
        --data-root "/var/lib/$name" --exec-root "/run/$name" --pidfile "/run/$name.pid" \
        --storage-driver vfs --bridge none --iptables=false >/dev/null
    wait_until -t 40 curl --silent --fail --output /dev/null --unix-socket "/run/$name.sock" http://d/_ping ||
        fail "$(<"$HARNESS/$name.log")"
}

# A host with an engine, the image `box`, and the container `prod`, which does not run.
dockerd_setup() {
    local program
    dockerd_prepare
    dockerd_start docker
    client_install
    install -D "$(PATH=$UNPACKED/bin:$UNPACKED/usr/bin type -P busybox)" "$HARNESS/box/bin/busybox"
    for program in sh sleep cat wc; do ln -s busybox "$HARNESS/box/bin/$program"; done
    tar --create --directory "$HARNESS/box" bin | docker import --change 'CMD ["sleep", "1d"]' - box
    docker create --name prod box
}

# step SCRIPT [FLAG...]: captures the JSON report of a run that names the three kinds.
step() {
    sweepsafe run --strays "$KINDS" --format json --output report "${@:2}" -- bash -ec "$1" &&
        capture cat report
}

# in_volume NAME SCRIPT: runs it in a container that has the volume at /d.
in_volume() {
    docker run --rm --volume "$1:/d" box sh -c "$2"
}
