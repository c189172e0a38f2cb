#!/bin/sh
# Loads, indexes, upserts, looks up and restores a table in a temporary warehouse.
# It builds deltactl, unless DELTACTL names one.
set -eu
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export DELTACTL_WAREHOUSE="$scratch/warehouse"
if [ -z "${DELTACTL:-}" ]; then
  DELTACTL="$scratch/deltactl"
  go build -o "$DELTACTL" ./cmd/deltactl
fi

while read -r arguments; do
  printf '\n$ deltactl %s\n' "$arguments"
  eval "\"\$DELTACTL\" $arguments" </dev/null
done <<'END'
write silver.orders testdata/orders.csv --partition-by day
bloom create silver.orders --column order_id
merge silver.orders testdata/updates.csv --on order_id --merge-schema
scan silver.orders --where "order_id = 'A-1042'" --explain
scan silver.orders --where "order_id = 'A-1042'"
history silver.orders
restore silver.orders --version 1
scan silver.orders --where "order_id = 'A-1042'"
END
