# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # jq's variables, the tests', and capture's
# A stand-in for Docker, and a client for it. Load it after bats.bash. docker-engine describes the
# files in $ENGINE that change how it behaves.

ENGINE=/run/docker-engine
ENGINE_SOCKET=/run/docker.sock

# Starts it as $ENGINE_PID, and installs the client.
engine_start() {
    [[ ! -e $ENGINE_SOCKET ]] || fail 'this host already has an engine' || return
    ENGINE_PID=$(detach "$HARNESS/lib/docker-engine" "$ENGINE_SOCKET")
    client_install
    wait_until api GET /networks >/dev/null
}

# `api METHOD TARGET [BODY]` heeds DOCKER_HOST, prints the answer, and fails unless that is a success.
client_install() {
    write_script /usr/local/bin/api <<'SCRIPT'
host=${DOCKER_HOST:-unix:///var/run/docker.sock}
exec curl --silent --show-error --fail --unix-socket "${host#unix://}" --request "$1" \
    ${3:+--header 'Content-Type: application/json' --data-binary "$3"} "http://docker/v1.41$2"
SCRIPT
    # new container|network|volume NAME [JSON-MEMBERS]
    write_script /usr/local/bin/new <<'SCRIPT'
exec api POST "/$1s/create?name=$2" "{\"Name\": \"$2\"${3:+, $3}}" >/dev/null
SCRIPT
}

# engine_job NAME [SNAPSHOT-FLAG...]: a job whose run asks for the three kinds, and has its proxy.
engine_job() {
    job_begin "$1" --one-job --strays container,network,volume "${@:2}" &&
        job_sh "$1" 'eval "$(as_root sweepsafe env --run "$SWEEPSAFE_RUN")"'
}

# expect_objects SORT [NAME...]: the engine has exactly these, in this order.
expect_objects() {
    local target=/$1s
    [[ $1 != container ]] || target+='/json?all=1'
    expect_equal "$(api GET "$target" | jq --raw-output '[(.Volumes?, arrays)[]? | .Name // .Names[0] |
        ltrimstr("/") | sub("^[0-9a-f]{64}$"; "nameless")] | join(" ")')" "${*:2}"
}

# expect_things KIND:NAME=VERDICT...: the report's containers, networks and volumes are just these.
expect_things() {
    local got
    got=$(jq --raw-output '.strays[] | select(.kind | IN("container", "network", "volume")) |
        "\(.kind):\(.name | sub("^[0-9a-f]{64}"; "nameless"))=\(.verdict)"' <<<"$output" | sort)
    [[ $got == "$(printf '%s\n' "$@" | sort)" ]] || fail_with_output "want ${*:-nothing}, got ${got//$'\n'/ }"
}

# expect_why NAME REGEX
expect_why() {
    expect_json --arg name "$1" --arg regex "$2" 'any(.strays[]; .name == $name and (.reason | test($regex)))'
}

# proxy_pid RUN
proxy_pid() {
    pgrep --full "^sweepsafe proxy-run --run $1"
}
