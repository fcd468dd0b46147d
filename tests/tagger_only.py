"""Import the fixture into a conftest whose tests need no other skill."""

import pytest

from sai.overlay.layers import public_layer


@pytest.fixture(autouse=True)
def only_the_tagger(monkeypatch):
    """The other skills' evals would take most of these tests' time."""
    monkeypatch.setattr("sai.apply.plan.public_layer", _without_other_skills)


def _without_other_skills():
    return {
        path: content
        for path, content in public_layer().items()
        if not path.startswith("skills/") or path.startswith("skills/email-tagger/")
    }
