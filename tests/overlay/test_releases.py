import hashlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from sai.apply import plan as planning
from sai.apply.activate import Stale, activate
from sai.apply.plan import Change, plan_change
from sai.errors import SaiError, Unverified
from sai.overlay import edits, layers
from sai.overlay.history import active_release
from sai.overlay.release import MANIFEST, read_pinned
from sai.store.blobs import store_blob
from tests.samples import RULES, audit_rows, file_labels, rules, small_mailbox

BANK = {"domain": "bank.example", "bucket": "finance"}


@pytest.fixture
def folder(sai, tmp_path):
    sai("init", "--yes", "--mailbox", small_mailbox(tmp_path / "in.mbox"))
    return Path(sai("status", "--json").json["release_dir"])


def release(sai):
    return sai("status", "--json", code=None).json["release"]


def change_a_file(folder):
    (folder / RULES).write_text(rules(BANK))


def change_it_with_its_manifest(folder):
    change_a_file(folder)
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["files"][RULES] = hashlib.sha256((folder / RULES).read_bytes()).hexdigest()
    (folder / MANIFEST).write_text(json.dumps(manifest, sort_keys=True, separators=(",", ":")))


def swap_in_a_link(folder):
    copy = shutil.move(folder / RULES, folder.parent / "copy")
    (folder / RULES).symlink_to(copy)


@pytest.mark.parametrize(
    "tamper",
    [
        change_a_file,
        change_it_with_its_manifest,
        swap_in_a_link,
        lambda folder: (folder / "skills" / ".extra").write_text(""),
        lambda folder: (folder / MANIFEST).unlink(),
        lambda folder: (folder / RULES).unlink(),
        shutil.rmtree,
    ],
)
def test_only_a_verified_release_runs(sai, home, folder, tamper):
    digest = release(sai)
    tamper(folder)
    for command in (["run", "email-tagger"], ["verify"], ["eval"]):
        assert "fails verification" in sai(*command, code=1).err
    assert sai("status", "--json", code=1).json["healthy"] is False
    assert audit_rows(home, "release.unverified")[0]["release"] == digest
    assert home.db.value("SELECT count(*) FROM decisions") == 0

    sai("apply", "--yes")
    assert release(sai) == digest
    assert len(sai("run", "email-tagger", "--json").rows) == 6


def test_a_changed_pin_is_refused(sai, home, folder):
    pin = Change(pins={"sample-echo/anything": store_blob(home.db, b"trained")})
    activate(home, plan_change(home, pin), by="test", reason="test")
    home.db.execute("UPDATE blobs SET content = x'00'")
    with pytest.raises(Unverified):
        read_pinned(home, active_release(home), "sample-echo/anything")
    sai("verify", code=1)
    assert "damaged" in sai("apply", "--yes").out
    sai("verify")


def test_edits_do_nothing_until_they_are_approved(sai, home, write, folder):
    write(RULES, rules(BANK))
    assert "Add --yes" in sai("apply", code=1).err
    sai("apply", "--check")
    assert sai("status", "--json").json["unapplied"] == [RULES]
    sai("run", "email-tagger")
    assert file_labels(home) == {}


def test_apply_shows_what_changed_and_rollback_returns(sai, write, folder):
    first = release(sai)
    write(RULES, rules(BANK))
    shown = sai("apply", "--yes").out
    assert f"changed {RULES}  (shadows the public file)" in shown
    assert "+- domain: bank.example" in shown
    assert release(sai) != first
    sai("rollback")
    assert release(sai) == first
    assert "no earlier release" in sai("rollback", code=1).err


def test_the_same_inputs_give_the_same_digest(sai, home, write, folder, tmp_path, monkeypatch):
    first = release(sai)
    for junk in (".git/HEAD", ".DS_Store", f"{RULES}~", "skills/x/__pycache__/a.pyc", "a.swp"):
        write(junk, "junk")
    write("skills/incoming/draft/skill.yaml", "unfinished")
    assert "Nothing has changed" in sai("apply").out
    monkeypatch.setenv("SAI_PRIVATE", str(shutil.copytree(home.overlay, tmp_path / "copy")))
    monkeypatch.setenv("SAI_HOME", str(tmp_path / "second"))
    sai("init", "--yes")
    assert release(sai) == first


def test_a_private_file_replaces_the_public_one_whole():
    assert layers.merge({"a.yaml": b"x: 1\ny: 2"}, {"a.yaml": b"x: 3"}) == {"a.yaml": b"x: 3"}


def test_links_out_and_case_twins_are_refused_by_name(sai, home, write, folder, tmp_path):
    link = home.overlay / "config" / "outside.yaml"
    link.symlink_to(tmp_path / "in.mbox")
    assert "config/outside.yaml: is a link that leaves" in sai("apply", "--yes", code=1).err
    link.unlink()
    link.symlink_to(home.overlay)
    assert "config/outside.yaml: is a link to a folder" in sai("apply", "--yes", code=1).err
    link.unlink()
    write("skills/email-tagger/Skill.yaml", "")
    assert "Skill.yaml and skills/email-tagger/skill.yaml" in sai("apply", "--yes", code=1).err


def test_init_keeps_the_owners_files(sai, home, write):
    own = write(RULES, "# mine\n" + rules(BANK))
    notes = write("notes.txt", "keep")
    for _ in range(2):
        sai("init", "--yes")
    assert own.read_text().startswith("# mine") and notes.read_text() == "keep"
    assert os.stat(home.path).st_mode & 0o077 == os.stat(home.database_path).st_mode & 0o077 == 0


def test_after_an_upgrade_the_release_keeps_running(sai, folder, monkeypatch):
    newer = {**layers.public_layer(), "prompts/new.md": b"new"}
    monkeypatch.setattr("sai.status.public_layer", lambda: newer)
    monkeypatch.setattr(planning, "public_layer", lambda: newer)
    assert "public layer is newer" in sai("status").out
    sai("run", "email-tagger")
    sai("apply", "--yes")
    assert "newer" not in sai("status").out


def test_sais_edit_keeps_hand_edits_and_rollback_reverts_it(sai, home, write, folder):
    active = active_release(home).files[RULES]
    by_hand = b"  - {domain: shop.example, bucket: updates}\n"
    file = write(RULES, active + by_hand)
    added = b"  - {domain: bank.example, bucket: finance}\n"
    activate(home, plan_change(home, Change({RULES: active + added})), by="test", reason="test")
    assert active_release(home).files[RULES] == active + added
    assert file.read_bytes() == active + by_hand + added
    sai("rollback")
    assert file.read_bytes() == active + by_hand


def test_a_change_that_clashes_with_a_hand_edit_is_refused(sai, home, write, folder):
    write(RULES, rules(BANK))
    sai("apply", "--yes")
    file = write(RULES, rules({**BANK, "bucket": "updates"}))
    plan = plan_change(home, Change({RULES: rules({**BANK, "bucket": "partners"}).encode()}))
    with pytest.raises(SaiError, match="not applied yet"):
        activate(home, plan, by="test", reason="test")
    assert "updates" in file.read_text()


def test_an_edit_cut_short_by_a_kill_is_finished(sai, home, folder, monkeypatch):
    plan = plan_change(home, Change({RULES: rules(BANK).encode()}))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(edits, "_write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        activate(home, plan, by="test", reason="test")
    assert "Nothing has changed" in sai("apply").out
    assert (home.overlay / RULES).read_text() == rules(BANK)


def test_a_plan_holds_only_on_the_release_it_was_made_on(home, folder):
    plans = [plan_change(home, Change({f"prompts/{name}.md": b"x"})) for name in "ab"]
    activate(home, plans[0], by="test", reason="test")
    with pytest.raises(Stale):
        activate(home, plans[1], by="test", reason="test")


def test_a_newer_database_is_refused_untouched(sai, home, folder):
    with sqlite3.connect(home.database_path) as connection:
        connection.executescript("PRAGMA user_version = 9999; PRAGMA wal_checkpoint(TRUNCATE)")
    before = home.database_path.read_bytes()
    assert "install the newer SAI" in sai("status", code=1).err
    assert home.database_path.read_bytes() == before


def test_commands_before_init_name_the_next_step(sai, home):
    for command in (["status"], ["run", "email-tagger"], ["verify"], ["explain", "x"], ["eval"]):
        assert "sai init" in sai(*command, code=1).err
    assert not home.path.exists()
