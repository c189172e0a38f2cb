#!/usr/bin/env bash
# Prints the path of the pinned Python environment, creating it the first time.
set -euo pipefail

requirements="$(dirname "$0")/requirements.txt"
cache="${XDG_CACHE_HOME:-$HOME/.cache}/deltastore"
venv="$cache/venv-$(sha256sum <"$requirements" | cut -c1-16)"

mkdir -p "$cache"
exec 9>"$venv.lock"
flock 9
if [[ ! -e $venv/complete ]]; then
	python3 -m venv --clear "$venv"
	"$venv/bin/pip" install --quiet --no-compile --requirement "$requirements" >&2
	touch "$venv/complete"
fi
echo "$venv"
