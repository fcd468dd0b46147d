#!/bin/sh
# Installs Vercel Labs' `emulate`, and the Node.js that it needs, into $SAI_TEST_SERVERS/emulate.
set -eu
mkdir -p "${SAI_TEST_SERVERS:-.servers}/emulate"
cd "${SAI_TEST_SERVERS:-.servers}/emulate"

if [ ! -x node/bin/node ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The Gmail emulator needs Node.js 24, which this script gets with micromamba." >&2
        echo "Install micromamba, or unpack Node.js 24 or newer into $PWD/node." >&2
        exit 1
    fi
    micromamba create -y -q -p "$PWD/node" -c conda-forge 'nodejs>=24' >/dev/null
fi
# Pinned: from 1.0 on, the name belongs to an unrelated package.
[ -f node_modules/emulate/dist/index.js ] ||
    PATH="$PWD/node/bin:$PATH" npm install --prefix . --silent --no-audit --no-fund \
        --ignore-scripts --save-exact emulate@0.12.2
