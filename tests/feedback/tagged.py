"""An installation whose six messages have been through one run, with no rule."""

import shutil

import pytest

from tests.samples import small_mailbox


@pytest.fixture
def tagged(sai, home, tmp_path_factory):
    """Returns the mailbox. It is installed once, and copied for the later tests."""
    kept = tmp_path_factory.getbasetemp() / "tagged"
    kept.mkdir(exist_ok=True)
    mailbox = small_mailbox(kept / "mail.mbox")
    places = {kept / "home": home.path, kept / "overlay": home.overlay}
    if all(copy.exists() for copy in places):
        for copy, place in places.items():
            shutil.copytree(copy, place, dirs_exist_ok=True)
    else:
        sai("init", "--yes", "--mailbox", mailbox)
        sai("run", "email-tagger")
        home.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for copy, place in places.items():
            shutil.copytree(place, copy, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    return mailbox
