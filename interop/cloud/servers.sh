#!/usr/bin/env bash
# Runs a command beside object-store servers on loopback, and stops them after it.
#
#   interop/cloud/servers.sh s3,gs,az go test -tags cloud ./interop/cloud
#
# The command gets dummy credentials and endpoints in each cloud's usual
# variables, and an empty bucket named "test". A server is installed on first
# use: MinIO with micromamba, Azurite with npm, fake-gcs-server with go.
set -euo pipefail

minio_version=2025.01.20.14.49.07
azurite_version=3.35.0
fake_gcs_version=v1.56.1

if (($# < 2)); then
	echo "usage: $0 s3|gs|az[,...] COMMAND..." >&2
	exit 2
fi
tools=${DELTASTORE_SERVERS:-${XDG_CACHE_HOME:-$HOME/.cache}/deltastore/servers}
data=$(mktemp -d)
pids=()
stop() {
	((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
	wait
	rm -rf "$data"
}
trap stop EXIT

free_port() {
	python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# serve NAME URL COMMAND... starts a server and waits until URL answers.
serve() {
	local log=$data/$1.log url=$2
	"${@:3}" >"$log" 2>&1 &
	pids+=($!)
	for _ in $(seq 600); do
		kill -0 $! 2>/dev/null || break
		case $(curl --noproxy '*' -so /dev/null -w '%{http_code}' "$url") in [24]*) return ;; esac
		sleep 0.2
	done
	echo "$1 did not start:" >&2
	cat "$log" >&2
	exit 1
}

start_s3() {
	local home=$tools/minio-$minio_version address
	[[ -x $home/bin/minio ]] || micromamba create -qy -p "$home" --override-channels -c conda-forge "minio-server=$minio_version" >&2
	address=127.0.0.1:$(free_port)
	unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
	export AWS_ENDPOINT_URL=http://$address AWS_ACCESS_KEY_ID=deltastore AWS_SECRET_ACCESS_KEY=deltastore-secret \
		AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null \
		AWS_ALLOW_HTTP=true # for delta-rs
	mkdir -p "$data/s3/test"
	MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
		MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off MINIO_CI_CD=on \
		serve minio "$AWS_ENDPOINT_URL/minio/health/cluster" \
		"$home/bin/minio" server --quiet --address "$address" --certs-dir "$data/certs" "$data/s3"
}

start_gs() {
	local home=$tools/fake-gcs-server-$fake_gcs_version port
	[[ -x $home/fake-gcs-server ]] || GOBIN=$home go install "github.com/fsouza/fake-gcs-server@$fake_gcs_version"
	port=$(free_port)
	export STORAGE_EMULATOR_HOST=127.0.0.1:$port
	mkdir -p "$data/gs/test"
	serve fake-gcs-server "http://$STORAGE_EMULATOR_HOST/_internal/healthcheck" \
		"$home/fake-gcs-server" -scheme http -host 127.0.0.1 -port "$port" -backend memory -data "$data/gs" \
		-external-url "http://$STORAGE_EMULATOR_HOST" -log-level error
}

# Azurite cannot start with a container, so the command makes "test" itself.
start_az() {
	local home=$tools/azurite-$azurite_version port key
	[[ -x $home/node_modules/.bin/azurite-blob ]] ||
		npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home" "azurite@$azurite_version" >&2
	port=$(free_port)
	key=$(printf deltastore-secret | base64)
	unset AZURE_STORAGE_ACCOUNT AZURE_STORAGE_KEY AZURE_STORAGE_SAS_TOKEN
	export AZURE_STORAGE_CONNECTION_STRING="AccountName=deltastore;AccountKey=$key;BlobEndpoint=http://127.0.0.1:$port/deltastore"
	AZURITE_ACCOUNTS=deltastore:$key serve azurite "http://127.0.0.1:$port/" \
		"$home/node_modules/.bin/azurite-blob" --blobHost 127.0.0.1 --blobPort "$port" \
		--inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent
}

for cloud in ${1//,/ }; do
	"start_$cloud"
done
"${@:2}"
