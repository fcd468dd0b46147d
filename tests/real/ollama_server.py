"""A real Ollama on loopback, with the tiny chat model `smol`."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

SERVERS = Path(os.environ.get("SAI_TEST_SERVERS") or Path(__file__).parents[2] / ".servers")


@contextmanager
def running_ollama():
    """Yields its address."""
    folder = SERVERS.resolve() / "ollama"
    assert (folder / "ready").exists(), "run scripts/servers/ollama.sh first"
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "OLLAMA_HOST": "{}:{}".format(*address),
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    command = [folder / "env/bin/ollama", "serve"]
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.1)
            yield f"http://{environment['OLLAMA_HOST']}"
        finally:
            server.terminate()
