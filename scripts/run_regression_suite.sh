#!/bin/sh
# Runs the evals of every skill in the active release. Options go to `sai eval`,
# such as --json or --junit FILE. Exits with 1 unless they pass.
own="$(dirname "$0")/../.venv/bin/sai"
exec "$(command -v sai || echo "$own")" eval "$@"
