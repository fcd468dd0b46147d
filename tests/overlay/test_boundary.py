import subprocess

import pytest

from sai.overlay.boundary_patterns import Terms, find_private

# Put together here, so that this file passes the check itself.
ADDRESS = "desk@" + "made-up-bank.com"
TOKEN = "xoxb" + "-1234567890-a1B2c3D4e5F6"


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def git(tree, *arguments):
    identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=tree, capture_output=True, text=True)


def places(ran):
    return [(row["file"], row["line"], row["kind"]) for row in ran.rows]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"Write to {ADDRESS}.", "address"),
        ("desk@example.com" + ".evil.org", "address"),
        ("?to=desk%40" + "notexample.com", "address"),
        (TOKEN, "secret"),
        ("sk-" + "ant-api03-Zk3j2h4g5f6d7s8a9p0o", "secret"),
        ("-----BEGIN RSA " + "PRIVATE KEY-----", "secret"),
        ('"client_secret": "' + 'a8f3k29dk3l20dk2"', "secret"),
        ("imaps://me:" + "hunter@" + "mail.made-up.org", "secret"),
        ("/Users/" + "someone/code", "home_path"),
        ("C:\\\\Users\\\\" + "someone", "home_path"),
        ("<@U0" + "24BE7LH>", "slack_id"),
        ("C0" + "ABCDEFGH", "slack_id"),
        ("U12" + "345678", "slack_id"),
        ("/mnt/c/Users/" + "someone", "home_path"),
        ("xoxb" + "-0000000000-a1B2c3D4e5F6", "secret"),
        ("The token: " + "a8f3k29dk3l20dk2.", "secret"),
        ("export SAI_IMAP_PASSWORD=" + "qwhzkvbnlprtxmcd", "secret"),
        ("sk-" + "ant-qwhzkvbnlprtxmcdqwhzkvbnl", "secret"),
        ("class BlueHeron:", "private"),
        ("the blue\n  Heron_project", "private"),
    ],
)
def test_found(text, kind):
    assert [match.kind for match in find_private(text, Terms(["Blue heron"]))] == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "a@example.com b@mail.example.org c@shop.example d@x.test",
        "logo@2x.png git@github.com:a/b\n+@pytest.fixture",
        "token = read_token_from_keychain(name); xoxb-your-token; api_key: sha256_digest",
        "/home/you/mail https://example.com/home/page",
        "CREDENTIALS U00000001 DOVECOT2024X sk-learn-is-a-library-for-learning",
        "blue herons",
        "A_PASSWORD=op://vault/mail/password\nB_PASSWORD=your-password\nC_PASSWORD=$FROM_ELSEWHERE",
    ],
)
def test_not_found(text):
    assert find_private(text, Terms(["Blue heron"])) == []


def test_findings_name_file_and_line_and_mask_secrets(sai, tree):
    (tree / "a.md").write_text(f"fine\r\n\r\n{ADDRESS}\r\nkey: {TOKEN}")
    (tree / "b.txt").write_text(ADDRESS, encoding="utf-16")
    (tree / "c.gz").write_bytes(b"\x1f\x8b")
    (tree / ADDRESS).touch()
    ran = sai("boundary", tree, "--json", code=1)
    assert places(ran) == [
        ("a.md", 3, "address"),
        ("a.md", 4, "secret"),
        ("b.txt", 1, "address"),
        ("c.gz", 0, "unchecked"),
        (ADDRESS, 0, "address"),
    ]
    assert TOKEN[:8] not in ran.out + sai("boundary", tree, code=1).out


def test_the_overlays_own_terms(sai, tree, write):
    write("skills/x/rules.yaml", "rules:\n- domain: '@client-of-mine.org'\n- domain: gmail.com\n")
    write("config/private_words.txt", "\ufeff# people and projects\r\nBlue Heron  # secret\r\n")
    (tree / "a").write_text("gmail.com\nhttps://www.Client-Of-Mine.org/\nblue-heron")
    assert places(sai("boundary", tree, "--json", code=1)) == [("a", n, "private") for n in (2, 3)]


def test_the_allowlist_is_narrow_and_needs_reasons(sai, tree):
    allowlist = tree / ".boundary-allow.yaml"
    for name in ("AUTHORS", "notes"):
        (tree / name).write_text(ADDRESS)
    allowlist.write_text(f"allow:\n- path: AUTHORS\n  text: {ADDRESS}\n")
    assert ":2: 'allow.reason' is missing" in sai("boundary", tree, code=1).err
    allowlist.write_text(f"{allowlist.read_text()}  reason: the maintainer\n")
    assert places(sai("boundary", tree, "--json", code=1)) == [("notes", 1, "address")]
    allowlist.write_text("allow:\n- path: '*'\n  reason: all\n")
    assert "would allow everything" in sai("boundary", tree, code=1).err


def test_the_hook_checks_what_is_staged(sai, tree):
    git(tree, "init")
    (tree / ".gitignore").write_text(".env")
    (tree / ".env").write_text(TOKEN)
    sai("boundary", tree, "--install-hook")
    (tree / "a").write_text(TOKEN)
    git(tree, "add", ".")
    (tree / "a").write_text("clean on disk")
    sai("boundary", tree)
    refused = git(tree, "commit", "-m", "Leak")
    assert refused.returncode and "a:1: secret" in refused.stderr
    assert git(tree, "commit", "-am", "Clean").returncode == 0

    (tree / ".git/hooks/pre-commit").write_text("the owner's")
    assert "Add this line" in sai("boundary", tree, "--install-hook", code=1).err
