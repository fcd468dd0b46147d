import pytest

from tests.samples import small_mailbox


@pytest.fixture
def tagged(sai, tmp_path):
    """An installation whose six messages have been through one run, with no rule."""
    mailbox = small_mailbox(tmp_path / "mail.mbox")
    sai("init", "--yes", "--mailbox", mailbox)
    sai("run", "email-tagger")
    return mailbox


@pytest.fixture
def say(sai):
    return lambda text: sai("say", text, "--json").json


@pytest.fixture
def teach(sai, say):
    """Says something, and approves what it proposes."""
    return lambda text: sai("approve", say(text)["proposal"])
