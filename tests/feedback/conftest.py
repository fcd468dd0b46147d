import pytest

from tests.feedback.tagged import tagged  # noqa: F401


@pytest.fixture
def say(sai):
    return lambda text: sai("say", text, "--json").json


@pytest.fixture
def teach(sai, say):
    """Says something, and approves what it proposes."""
    return lambda text: sai("approve", say(text)["proposal"])
