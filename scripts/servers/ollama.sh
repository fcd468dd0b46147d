#!/bin/sh
# Installs Ollama and one tiny model for tests/real. It proves the protocol, not accuracy.
set -eu

DIR=$(mkdir -p "${SAI_TEST_SERVERS:-.servers}/ollama" && cd "${SAI_TEST_SERVERS:-.servers}/ollama" && pwd)
PYTHON=${PYTHON:-$(dirname "$0")/../../.venv/bin/python}
[ -f "$DIR/ready" ] && exit 0

if [ ! -x "$DIR/env/bin/ollama" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The Ollama tests install their server with micromamba, which is missing." >&2
        echo "Install micromamba and run this again." >&2
        exit 1
    fi
    micromamba create -y -q -p "$DIR/env" -c conda-forge 'ollama=*=cpu*'
fi

HF_HUB_DISABLE_TELEMETRY=1 "$PYTHON" - "$DIR/weights" <<'PY'
import sys
from huggingface_hub import snapshot_download

snapshot_download(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    local_dir=sys.argv[1],
    allow_patterns=["*.json", "*.safetensors", "merges.txt"],
    ignore_patterns=["onnx/*", "runs/*"],
)
PY
printf 'FROM .\nPARAMETER num_thread 1\n' >"$DIR/weights/Modelfile"

PORT=$("$PYTHON" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
export HOME="$DIR" OLLAMA_HOST="127.0.0.1:$PORT" OLLAMA_MODELS="$DIR/models" OLLAMA_NO_CLOUD=1
"$DIR/env/bin/ollama" serve >"$DIR/install.log" 2>&1 &
SERVER=$!
trap 'kill $SERVER' EXIT
until "$DIR/env/bin/ollama" list >/dev/null 2>&1; do
    kill -0 $SERVER # a server that died ends the wait
    sleep 1
done
(cd "$DIR/weights" && "$DIR/env/bin/ollama" create smol -q q8_0 >>"$DIR/install.log" 2>&1)
rm -r "$DIR/weights"
touch "$DIR/ready"
