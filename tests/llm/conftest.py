import pytest

from sai.llm.registry import REGISTRY
from tests.fakes.models import FakeModels, registry
from tests.samples import jsonl
from tests.tagger_only import only_the_tagger  # noqa: F401

SONNET = {"provider": "anthropic", "model": "claude-sonnet-5-6"}


@pytest.fixture
def servers(request, sai, write, monkeypatch, model_server):
    """An installation with the models that the test names, not asked anything since."""
    roles = {"cascade_local": "ollama"} if "local" in request.fixturenames else {}
    if "cloud" in request.fixturenames:
        roles |= {"cascade_cloud": "anthropic", "agent": SONNET}
    with FakeModels() as cloud_server:
        if "cloud" in request.fixturenames:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", cloud_server.url)
        write(REGISTRY, registry(**roles))
        sai("init", "--yes")
        model_server.requests.clear()
        cloud_server.requests.clear()
        yield model_server, cloud_server


@pytest.fixture
def local(servers):
    return servers[0]


@pytest.fixture
def cloud(servers):
    return servers[1]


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
