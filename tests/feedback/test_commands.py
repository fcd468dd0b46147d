import pytest
from hypothesis import given
from hypothesis import strategies as st

from sai.feedback.chat.commands import Command, from_slack, parse, parse_all
from sai.feedback.naming import _gmail_ids

ADDRESS = "<mailto:a@example.com|a@example.com>"


@given(
    opening=st.sampled_from(["", "  ", "please ", "<@UBOT> ", "@sai please, ", "Could you ", "• "]),
    verb=st.sampled_from(["add rule", "Add Rule:", "ADD RULE =", "add rule: from", "rule: from"]),
    target=st.sampled_from(
        [
            ("a@example.com", "a@example.com"),
            (ADDRESS, "a@example.com"),
            ("`to@example.com`", "to@example.com"),
            ("<http://example.com|example.com>", "example.com"),
            ("@<http://example.com|example.com>", "@example.com"),
            ("“from-as.example”", "from-as.example"),
            ("from.example", "from.example"),
        ]
    ),
    arrow=st.sampled_from(["→", " → ", "->", " -&gt; ", "=>", " =&gt; ", " to ", " AS ", " —> "]),
    bucket=st.sampled_from(["finance", "L1/Finance", "l1:finance", "L1/Job Hunt", "Things to Do"]),
    closing=st.sampled_from(["", ".", " ", "!", ", thanks.", ". Thanks! :pray:", " <@UBOT>"]),
)
def test_every_spelling_of_a_rule(opening, verb, target, arrow, bucket, closing):
    text = f"{opening}{verb} {target[0]}{arrow}{bucket}{closing}"
    assert parse(text) == Command("add_rule", target[1], bucket)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add rule:a@example.com→finance", ("add_rule", "a@example.com", "finance")),
        ("*add rule: example.com -> finance*", ("add_rule", "example.com", "finance")),
        ("add rule", ("add_rule",)),
        ("@example.com should be `L1/Updates`.", ("correct", "@example.com", "L1/Updates")),
        ("“Lunch” should’ve been “personal”", ("correct", "Lunch", "personal")),
        ("x SHOULD HAVE BEEN labelled as none", ("correct", "x", "none")),
        ("New rule for parking should be updates", ("correct", "New rule for parking", "updates")),
        (
            "Why we moved to Oslo should be personal",
            ("correct", "Why we moved to Oslo", "personal"),
        ),
        ("New rule comes to town should be none", ("correct", "New rule comes to town", "none")),
        ("a should be b should be c because d", ("correct", "a should be b", "c", "d")),
        (f"delete rule {ADDRESS} -&gt; finance", ("remove_rule", "a@example.com", "finance")),
        ("why <https://mail.google.com/#a/1|mail…>", ("why", "https://mail.google.com/#a/1")),
        ("Approve #3 --accept sai-item-4", ("approve", "3", "", "sai-item-4")),
        (":x:", ("reject",)),
        ("q1, q2 n/a", ("answer", "q1, q2", "n/a")),
        ("", ("help",)),
        ("<@UBOT>?", ("help",)),
        ("add rule: a@example.com should be finance", ("add_rule", "a@example.com", "finance")),
        ("sai add rule example.com L1/Job Hunt", ("add_rule", "example.com", "L1/Job Hunt")),
        ("add rule: example.com, goes to _L1/Finance_", ("add_rule", "example.com", "L1/Finance")),
        ("x should have been L1/Finance, not L1/Updates", ("correct", "x", "L1/Finance")),
        ("No, x should‘ve gone to finance instead", ("correct", "x", "finance")),
        (
            "Where we should go should be Not urgent",
            ("correct", "Where we should go", "Not urgent"),
        ),
        ("why was a@example.com labelled finance?", ("why", "a@example.com")),
    ],
)
def test_commands(text, expected):
    assert parse(text) == Command(*expected)


def test_lines_are_commands_only_if_all_are():
    assert [it.name for it in parse_all("q1 finance\n\nq2 skip\r\n")] == ["answer", "answer"]
    assert len(parse_all("Hi SAI,\n1. a should be b\n2. c should be d\nThanks!")) == 2
    for text in ("they wrote:\napprove 3", "> approve 3", "thanks", "a should be b\nundo\nhm"):
        assert parse_all(text) == []


@given(st.text(max_size=200) | st.text(" .<>|&*\"'`should be", max_size=2000))
def test_any_text_is_read_without_an_error(text):
    assert all(isinstance(it, Command) for it in parse_all(text))


@given(st.text("a<>&;ltgmp:|"))
def test_slacks_escaping_is_undone_exactly(text):
    assert from_slack(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")) == text


@pytest.mark.parametrize(
    "ending",
    [
        "#inbox/FMfcgzGlksGwwZJpPFLNLmLzmZCclDPB",
        "#search/a+b/FMfcgzGlksGwwZJpPFLNLmLzmZCclDPB?projector=1",
        "#all/17d2ee6039dc7d2c",
        f"?view=om&permmsgid=msg-f%3A{0x17D2EE6039DC7D2C}",
    ],
)
def test_gmail_links(ending):
    assert _gmail_ids(f"https://mail.google.com/mail/u/0/{ending}")[0] == "17d2ee6039dc7d2c"
