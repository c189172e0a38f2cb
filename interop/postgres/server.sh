#!/usr/bin/env bash
# Runs a command beside a new PostgreSQL on loopback, and stops that after it.
#
#   interop/postgres/server.sh go test -tags postgres ./interop/postgres
#
# The command finds the server in PGHOST and libpq's other variables, as a superuser,
# and psql and pgbench on its PATH. So is pg_restart MODE, which restarts the server: "fast"
# cleanly, "immediate" as after a crash. pg_disk save copies its files, and pg_disk restore
# puts them back; both restart it. The log is fit for logical replication. The server
# is installed on first use, with micromamba: in DELTASTORE_SERVERS if that is set, or else
# in the user's cache, which for root is /var/cache.
set -euo pipefail

version=18.6

if (($# < 1)); then
	echo "usage: $0 COMMAND..." >&2
	exit 2
fi
cache=${XDG_CACHE_HOME:-$HOME/.cache}
as_owner=()
if ((EUID == 0)); then
	# PostgreSQL refuses to run as root, and another user cannot look into root's home.
	cache=/var/cache
	as_owner=(runuser -u nobody --)
fi
home=${DELTASTORE_SERVERS:-$cache/deltastore/servers}/postgresql-$version
[[ -x $home/bin/pg_ctl ]] || micromamba create -qy -p "$home" --override-channels -c conda-forge "postgresql=$version" >&2

work=$(mktemp -d)
# server PROGRAM ARGUMENT... runs one of PostgreSQL's programs on the data.
server() { (cd "$work" && "${as_owner[@]}" "$home/bin/$1" -D data "${@:2}" >>setup.log 2>&1); }
stop() {
	server pg_ctl stop --mode immediate || true
	rm -rf "$work"
}
trap stop EXIT

unset "${!PG@}"
PGPORT=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
PGPASSWORD=$(python3 -c 'import secrets; print(secrets.token_hex())')
export PGHOST=127.0.0.1 PGPORT PGUSER=deltastore PGPASSWORD PGDATABASE=postgres PGSSLMODE=disable
echo "$PGPASSWORD" >"$work/password"
((EUID != 0)) || chown -R nobody "$work"

settings="-c listen_addresses=$PGHOST -c port=$PGPORT -c unix_socket_directories= -c wal_level=logical -c fsync=off -c timezone=UTC"
if ! server initdb --no-sync --username "$PGUSER" --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C ||
	! server pg_ctl start --wait --log server.log --options "$settings"; then
	echo "PostgreSQL did not start:" >&2
	cat "$work"/*.log >&2
	exit 1
fi
mkdir "$work/bin"
cat >"$work/bin/pg_restart" <<SCRIPT
#!/usr/bin/env bash
$(declare -p work home as_owner && declare -f server)
server pg_ctl restart --wait --log server.log --mode "\$1"
SCRIPT
cat >"$work/bin/pg_disk" <<SCRIPT
#!/usr/bin/env bash
set -e
$(declare -p work home as_owner settings && declare -f server)
server pg_ctl stop --wait --mode fast
case \$1 in
save) cp -a "\$work/data" "\$work/saved" ;;
restore) rm -r "\$work/data" && mv "\$work/saved" "\$work/data" ;;
esac
server pg_ctl start --wait --log server.log --options "\$settings"
SCRIPT
chmod +x "$work"/bin/*
PATH=$PATH:$home/bin:$work/bin "$@"
