import socket

import pytest


def test_the_demo_shows_the_whole_loop_offline_and_leaves_nothing(sai, home, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    ran = sai("demo")
    for shown in ("no model is connected", "is now L1/", "settled, by classifier", "log is intact"):
        assert shown in ran.out
    assert "The evals refuse this change" in ran.err
    assert not home.path.exists() and not home.overlay.exists()
