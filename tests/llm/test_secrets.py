import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sai import secrets
from sai.errors import SaiError, Unavailable
from sai.secrets import forget_secret, redact, runtime_env, secret, store_secret

OP = """#!/bin/sh
echo "$3 $OP_SERVICE_ACCOUNT_TOKEN $OP_BIOMETRIC_UNLOCK_ENABLED" >> "$HOME/op.log"
case "$3" in
  */good/*) printf from-the-vault ;;
  */locked/*) exec sleep 30 ;;
  *) echo "no such item" >&2; exit 1 ;;
esac
"""
KEYRING = """
import os, pathlib, keyring.backend
class Files(keyring.backend.KeyringBackend):
    priority = 1
    def path(self, *names): return pathlib.Path(os.environ["HOME"], "-".join(names))
    def get_password(self, *names): return self.path(*names).read_text()
    def set_password(self, service, name, value): self.path(service, name).write_text(value)
    def delete_password(self, *names): self.path(*names).unlink()
"""


@pytest.fixture(autouse=True)
def put(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_resolved", {})
    monkeypatch.setattr(secrets, "_seen", set())
    monkeypatch.setattr(secrets, "_attended", lambda: False)
    (tmp_path / "op").write_text(OP)
    (tmp_path / "op").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    runtime_env().parent.mkdir(parents=True)
    return lambda text: runtime_env().write_bytes(text.encode())


def test_the_file_as_people_save_it_and_the_environment_wins(put, monkeypatch):
    put('\ufeff# mine\r\n\r\nexport First = "a b" # why\r\nSECOND=pa$$word\r\nEMPTY=\r\n')
    assert [secret(name) for name in ("FIRST", "SECOND", "EMPTY")] == ["a b", "pa$$word", None]
    monkeypatch.setenv("FIRST", "shell")
    assert secret("FIRST") == "shell"


def test_a_bad_line_is_named_and_not_quoted(put):
    put('A=1\n\nB="hunter2hunter2\n')
    with pytest.raises(SaiError, match=r"runtime\.env:3") as raised:
        secret("A")
    assert "hunter2" not in str(raised.value)


def test_whatever_is_stored_comes_back_and_other_lines_stay(put):
    put("# mine\nOTHER=1")

    @given(st.text(min_size=1))
    def check(value):
        store_secret("TOKEN_X", value)
        assert secret("TOKEN_X") == value

    check()
    assert runtime_env().stat().st_mode & 0o777 == 0o600
    forget_secret("TOKEN_X")
    assert runtime_env().read_text() == "# mine\nOTHER=1\n"


def test_references_resolve_once_only_when_needed_and_without_a_prompt(put, tmp_path):
    put("A=op://v/good/f\nB=op://v/bad/f\nOP_SERVICE_ACCOUNT_TOKEN=token")
    assert secret("A") == secret("A") == "from-the-vault"
    assert (tmp_path / "user/op.log").read_text() == "op://v/good/f token false\n"
    assert redact("key from-the-vault!") == "key [secret]!"
    store_secret("A", secret("A"))
    assert "from-the-vault" not in runtime_env().read_text()


@pytest.mark.parametrize(("item", "cause"), [("bad", "no such item"), ("locked", "no answer")])
def test_a_reference_that_fails_says_so(put, monkeypatch, item, cause):
    monkeypatch.setattr(secrets, "UNATTENDED_SECONDS", 0.1 if item == "locked" else 30)
    put(f"A=op://v/{item}/f")
    with pytest.raises(Unavailable, match=f"A refers to op://v/{item}/f.*{cause}"):
        secret("A")


def test_the_keychain_keeps_the_value_out_of_the_file(put, tmp_path, monkeypatch):
    (tmp_path / "files_keyring.py").write_text(KEYRING)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "files_keyring.Files")
    put("SAI_SECRET_STORE=keychain\n")
    store_secret("A", "top-secret")
    secrets._resolved.clear()
    assert secret("A") == "top-secret"
    assert "top-secret" not in runtime_env().read_text()
    forget_secret("A")
    assert not (tmp_path / "user/sai-A").exists()
