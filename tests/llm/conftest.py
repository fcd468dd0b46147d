import pytest

from tests.fakes.models import FakeModels
from tests.samples import jsonl


@pytest.fixture
def local(sai, model_server):
    """An installation with a local model, which has not been asked anything since."""
    sai("init", "--yes")
    sai("connect", "ollama", "--yes", "--model", "small")
    model_server.requests.clear()
    return model_server


@pytest.fixture
def connect_cloud(sai, monkeypatch, model_server):
    """Connects a cloud model on a server of its own."""
    with FakeModels() as server:

        def connect():
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            sai("connect", "anthropic", "--yes")
            server.requests.clear()
            model_server.requests.clear()
            return server

        yield connect


@pytest.fixture
def cloud(sai, home, connect_cloud):
    """Name it after `local` to have both."""
    if not home.database_path.exists():
        sai("init", "--yes")
    return connect_cloud()


@pytest.fixture
def tag(sai, tmp_path):
    """Runs the tagger on a file that grows by these inputs, or by that many notes."""
    inputs = []

    def run(new=(), *options):
        count = len(inputs)
        inputs.extend([f"Note {count + n}" for n in range(new)] if isinstance(new, int) else new)
        file = tmp_path / "items.jsonl"
        file.write_text(jsonl(*({"case_id": f"c{n}", "input": it} for n, it in enumerate(inputs))))
        return sai("run", "email-tagger", "--input", file, "--json", *options).rows

    return run
