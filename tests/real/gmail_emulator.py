"""Vercel Labs' Gmail emulator, behind a front that adds the three things it lacks.

Those are OAuth as Google does it, the batch endpoint and `getProfile`. Messages, labels, search
and history are all the emulator's.
"""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.fakes.gmail_rest import checked
from tests.real.dovecot import SERVERS, free_port, wait_for

USER = "/gmail/v1/users/me"


class EmulatedRest:
    """Takes the place of `FakeGoogle.rest`."""

    def __init__(self, port):
        self.client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": "Bearer owner", "Content-Type": "application/json"},
            trust_env=False,
        )

    def answer(self, verb, target, body, scopes):
        method, _ = checked(verb, target, body, scopes)
        if method == "gmail.users.getProfile":
            newest = self.client.get(f"{USER}/history?startHistoryId=1").json()["historyId"]
            return 200, {"emailAddress": "owner@example.com", "historyId": newest}
        reply = self.client.request(verb, target, content=body or None)
        return reply.status_code, reply.json() if reply.content else None


@contextmanager
def running_emulator():
    owner = "owner@example.com"
    seed = {"tokens": {"owner": {"login": owner}}, "google": {"users": [{"email": owner}]}}
    with emulating("google", seed) as port:
        yield EmulatedRest(port)


@contextmanager
def emulating(service, seed):
    """Yields the port."""
    port, installed = free_port(), (SERVERS / "emulate").absolute()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seed.json").write_text(json.dumps(seed))
        command = [installed / "node/bin/node", installed / "node_modules/emulate/dist/index.js"]
        command += f"start --host 127.0.0.1 --port {port} --seed seed.json".split()
        command += ["--service", service]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                wait_for(port, process)
                yield port
            finally:
                process.terminate()
