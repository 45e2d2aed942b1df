# Real programs whose helpers outlive them by a moment, and a real server that a dead job leaves.
# run-bats: timeout=600

load ../host/removal-bats
load ../bats/scenes

TRIES=20

# raises_no_alarm COMMAND...: it passes the leak check at every try, dry and enforcing in turn.
raises_no_alarm() {
    local try alarms=0 modes=(--dry-run --enforce)
    for ((try = 0; try < TRIES; try++)); do
        sweepsafe run --quiet --strays all --fail-on-leak "${modes[try % 2]}" -- "$@" 3>&- || alarms=$((alarms + 1))
    done
    expect_equal "$alarms of $TRIES" "0 of $TRIES"
}

pytest_suite_write() {
    ip link set lo up
    cat >test_it.py <<'PYTHON'
import os, socket, subprocess, sys, time, urllib.request
import pytest


def fetch():
    return urllib.request.urlopen("http://127.0.0.1:8123").status


@pytest.fixture
def server(tmp_path):
    process = subprocess.Popen([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "8123"], cwd=tmp_path)
    while socket.socket().connect_ex(("127.0.0.1", 8123)):
        time.sleep(0.02)
    yield
    open("teardown", "w").write(str(fetch()))
    process.terminate()


def test_it(server):
    assert fetch() == 200
    open("testing", "w")
    time.sleep(float(os.environ.get("LINGER", 0)))
PYTHON
}

@test "pytest with a server fixture" {
    pytest_suite_write
    raises_no_alarm pytest-3 -q
}

@test "a cancelled pytest still has its server at the teardown" {
    pytest_suite_write
    LINGER=100 env --default-signal sweepsafe run --strays all --enforce -- pytest-3 -q 3>&- &
    wait_until -t 30 test -e testing
    kill -INT $!
    wait $! || :
    expect_equal "$(<teardown)" 200
}

@test "Python's multiprocessing" {
    printf '%s\n' 'import multiprocessing' 'if __name__ == "__main__":' \
        '    for method in "spawn", "forkserver":' \
        '        with multiprocessing.get_context(method).Pool(2) as pool:' \
        '            assert pool.map(abs, [-1, -2]) == [1, 2]' >pool.py
    raises_no_alarm /usr/bin/python3 pool.py
}

@test "xvfb-run" {
    raises_no_alarm xvfb-run --auto-servernum true
}

@test "dbus-run-session" {
    dbus-uuidgen >/etc/machine-id
    raises_no_alarm dbus-run-session -- dbus-send --session --print-reply \
        --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames
}

@test "PostgreSQL's last writes do not keep its directory" {
    bin=$(echo /usr/lib/postgresql/*/bin)
    useradd database
    job_begin ci --strays all
    job_sh ci "install -d -o database /tmp/rows; cd /; as_user database $bin/initdb --no-sync /tmp/rows/data
        as_user database $bin/pg_ctl start -D /tmp/rows/data -l /tmp/rows/log -o '-h \"\" -k /tmp/rows'"
    job_dies ci
    reap --enforce
    refute pgrep -x postgres
    expect_stray tmp /tmp/rows DELETED
}
