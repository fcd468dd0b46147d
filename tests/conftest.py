"""Every test gets scratch folders for the home, the overlay and ~, and no real settings."""

import json
import os
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings

from sai.cli import main
from sai.home import Home
from tests.fakes.models import FakeModels

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# A suite started in the background ignores Ctrl-C, and so would the programs that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

_FOREIGN = ("SAI_", "OLLAMA_", "ANTHROPIC_", "OPENAI_", "SLACK_", "BRAVE_", "OP_", "XDG_")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(_FOREIGN) and name != "SAI_TEST_SERVERS":
            monkeypatch.delenv(name)
    monkeypatch.setenv(
        "HF_HOME", os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    )
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("SAI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SAI_PRIVATE", str(tmp_path / "private"))
    monkeypatch.setenv("SAI_EMBEDDINGS", "off")
    monkeypatch.setenv("SAI_DEBUG", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


@pytest.fixture
def home():
    """The installation that the `sai` fixture works on. It is empty until `sai init`."""
    return Home.from_environment()


@pytest.fixture
def model_server(monkeypatch):
    """A fake of all three model APIs, which every client is pointed at."""
    with FakeModels() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (row,) = self.rows
        return row


@pytest.fixture
def sai(capsys):
    """Runs a command in this process, and checks its exit status (`code=None` takes any)."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        ran = Ran(stopped.value.code or 0, *capsys.readouterr())
        assert code is None or ran.code == code, ran.out + ran.err
        return ran

    return run


@pytest.fixture
def write(home):
    """Writes a file of the overlay, as the owner would."""

    def write_file(path, content):
        file = home.overlay / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write_file
