import sys

import pytest

from tests.fakes.programs import FakePrograms
from tests.samples import small_mailbox


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """No test here can reach the machine's own service manager or desktop."""
    monkeypatch.setattr(sys, "platform", "linux")
    return FakePrograms(tmp_path / "bin", monkeypatch)


@pytest.fixture
def mailbox(sai, tmp_path):
    path = small_mailbox(tmp_path / "mail.mbox")
    sai("init", "--yes", "--mailbox", path)
    return path
