# shellcheck shell=bash
# The program's state database, for tests that read, age or damage it.

STATE=/var/lib/sweepsafe

# sql STATEMENT: runs it on the state database.
sql() {
    sqlite3 -cmd '.timeout 10000' "$STATE/state.db" "$1"
}

watchers_gone() {
    ! pgrep --full '^sweepsafe watch-run ' >/dev/null
}

# state_at_rest: call it before handling the database as a file. A sweep does not wait for its
# watcher to end, and the last process to close the database writes to it.
state_at_rest() {
    wait_until watchers_gone
}
