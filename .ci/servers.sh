# shellcheck shell=bash
# PostgreSQL, PgBouncer and Gitea on loopback, as an unprivileged user, until the script ends.

data=$(mktemp -d /tmp/hardcopy-ci.XXXXXX)
unprivileged=(env -C "$data" HOME="$data")
if [ "$EUID" = 0 ]; then
    chown nobody "$data"
    unprivileged+=(USER=nobody setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

postgres=("${unprivileged[@]}" "$(command -v pg_ctl)" --pgdata="$data/postgres" --log="$data/postgres.log" --silent)
gitea=("${unprivileged[@]}" "$data/gitea" --config "$data/gitea.ini")

server_pids=()
stop_servers() {
    "${postgres[@]}" stop --mode=immediate || true
    # Their data is thrown away, and Gitea can hang for ever in an orderly shutdown.
    for pid in "${server_pids[@]}"; do
        { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    done
    rm -rf "$data"
}
trap stop_servers EXIT

port=$(free_port)
"${postgres[@]}" initdb --options='--auth=trust --username=hc --encoding=UTF8 --locale=C.UTF-8'
"${postgres[@]}" start --options="-h 127.0.0.1 -p $port -k $data -c max_connections=300"
export HC_TEST_POSTGRES=postgres://hc@127.0.0.1:$port
export HC_TEST_POSTGRES_RESTART="${postgres[*]@Q} restart --mode=immediate"

# Starts one with its default settings and those in $2, and puts its URL in the variable that $1 names.
start_pgbouncer() {
    local listen_port
    listen_port=$(free_port)
    echo '"hc" ""' >"$data/users.txt"
    cat >"$data/$1.ini" <<INI
[databases]
* = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $listen_port
unix_socket_dir =
auth_type = trust
auth_file = users.txt
$2
INI
    "${unprivileged[@]}" /usr/sbin/pgbouncer --quiet "$1.ini" &
    server_pids+=($!)
    export "$1=postgres://hc@127.0.0.1:$listen_port"
}
start_pgbouncer HC_TEST_PGBOUNCER ''
start_pgbouncer HC_TEST_PGBOUNCER_TRANSACTION 'pool_mode = transaction'

port=$(free_port)
export HC_TEST_GITEA=http://127.0.0.1:$port
# The checkout may lie where that user cannot read.
cp "$(command -v gitea)" "$data/gitea"
"${unprivileged[@]}" tee gitea.ini >/dev/null <<INI
WORK_PATH = $data
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = $HC_TEST_GITEA/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
INI
"${gitea[@]}" migrate >"$data/gitea.log"
"${gitea[@]}" admin user create --admin --username ada --password pass-word-1 --email ada@example.com \
    --must-change-password=false >>"$data/gitea.log"
HC_TEST_GITEA_TOKEN=$("${gitea[@]}" admin user generate-access-token --username ada --scopes all --raw)
export HC_TEST_GITEA_TOKEN
"${gitea[@]}" web >>"$data/gitea.log" 2>&1 &
server_pids+=($!)
curl --silent --fail --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors --output /dev/null "$HC_TEST_GITEA/api/healthz"
