#!/usr/bin/env bash
# Installs SAI outside the checkout, from a wheel and from a git URL, and tries each as a new user.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"

for source in wheels/sai-*.whl "git+file://$checkout"; do
    venv/bin/pip uninstall --quiet --yes sai 2>/dev/null
    venv/bin/pip install --quiet -c "$checkout/constraints.txt" "$source"
    user="$(mktemp -d -p "$scratch")"
    sai=(env HOME="$user" SAI_HOME="$user/home" SAI_PRIVATE="$user/private" venv/bin/sai)
    "${sai[@]}" --version
    "${sai[@]}" demo >/dev/null
    "${sai[@]}" init --yes >/dev/null
    "${sai[@]}" eval >/dev/null
    echo "Works when installed from ${source%%:*}."
done
