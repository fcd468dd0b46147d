from tests.samples import message, rules, write_mbox


def test_show_needs_no_set_up_and_keeps_text_as_text(sai, home, tmp_path):
    file = tmp_path / "one.eml"
    file.write_bytes(message("one", "Desk <Desk@bank.example>", "", "a \x1b[2Jb"))
    row = sai("mail", "show", file, "--json").json
    assert (row["from"], row["subject"], row["text"]) == ("desk@bank.example", "", "a [2Jb")
    assert "x-sai-synthetic: yes" in sai("mail", "show", file, "--headers").out
    assert "No such file" in sai("mail", "show", tmp_path / "typo", code=1).err
    assert not home.path.exists()


def test_no_forgery_meets_a_trusted_senders_rule(sai, write, tmp_path):
    results = "Authentication-Results: mx; dmarc=fail\nAuthentication-Results: mx; dmarc=pass\n"
    raws = [
        message("name", "desk@bank.example <desk@evil.example>"),
        message("lookalike", "desk@evilbank.example"),
        message("dmarc", "desk@bank.example", headers=results),
        message("two", "desk@bank.example, desk@evil.example"),
        b"\xff\xfe broken",
        message("true", "desk@bank.example", body="\0"),
    ]
    write_mbox(tmp_path / "box", raws)
    sai("init", "--yes", "--mailbox", tmp_path / "box")
    write("skills/email-tagger/rules.yaml", rules({"domain": "bank.example", "bucket": "finance"}))
    sai("apply", "--yes")
    rows = sai("run", "email-tagger", "--json").rows
    assert [row["label"] for row in rows] == [None] * 5 + ["finance"]
