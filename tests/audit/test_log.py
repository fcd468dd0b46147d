import io
import multiprocessing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sai.audit import log
from sai.audit.chain import Link, seal, unseal
from sai.audit.read import newest_rows, verify_log
from sai.home import Home


def fill(home, count=6, writer=0):
    for number in range(count):
        home.audit.record("test.row", "release", writer=writer, number=number)


def problems(home):
    return " ".join(verify_log(home.audit, expect_rows=True).problems)


def resealed(line):
    row = unseal(line)
    fields = {"at": row["at"], "event": "test.other", "release": None}
    return seal(fields, Link(row["seq"] - 1, row["prev"]))[0]


@pytest.mark.parametrize(
    ("tamper", "said"),
    [
        (
            lambda it: [*it[:2], it[2].replace(b'"number":2', b'"number":9'), *it[3:]],
            ":3: this row was edited",
        ),
        (
            lambda it: [*it[:2], resealed(it[2]), *it[3:]],
            ":4: the row before this one was replaced",
        ),
        (lambda it: [*it[:5], resealed(it[5])], "cut off or replaced"),
        (lambda it: it[:2] + it[3:], ":3: row 4 follows row 2"),
        (lambda it: it[1:], ":1: row 2 follows row 0"),
        (lambda it: [it[0], it[2], it[1], *it[3:]], "removed or reordered"),
        (lambda it: it[:-1], "cut off"),
        (lambda it: [*it[:-1], it[-1][:30]], "cut off"),
        (lambda it: [], "cut off"),
    ],
)
def test_tampering_is_found_and_later_rows_do_not_hide_it(sai, home, tamper, said):
    fill(home)
    path = home.audit.path
    path.write_bytes(b"".join(tamper(path.read_bytes().splitlines(keepends=True))))
    assert said in sai("audit", "verify", code=1).err
    fill(home)
    assert problems(home)


def test_removing_the_head_is_found(home):
    fill(home)
    home.audit.head.unlink()
    assert "is missing" in problems(home)
    fill(home)
    assert "head was lost" in problems(home)


def test_a_torn_line_costs_no_later_row(home):
    fill(home, 2)
    with home.audit.path.open("ab") as file:
        file.write(b'{"v":1,"seq":3,"at":"20')
    assert not problems(home)
    fill(home, 1)
    assert [row["event"] for row in newest_rows(home.audit)][:2] == ["test.row", "audit.torn_line"]
    assert not problems(home)


def test_a_head_that_lags_after_a_kill_is_caught_up(home):
    fill(home, 2)
    earlier = home.audit.head.read_bytes()
    fill(home, 2)
    home.audit.head.write_bytes(earlier)
    fill(home, 1)
    assert not problems(home)


def write_rotating(path, writer):
    log.ROTATE_AT_BYTES = 3000
    fill(Home(path, path), 40, writer)


def test_several_processes_write_one_chain_across_rotations(home):
    spawn = multiprocessing.get_context("fork")
    writers = [spawn.Process(target=write_rotating, args=(home.path, n)) for n in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(home.audit.files()) > 5
    assert not problems(home)
    assert [row["seq"] for row in newest_rows(home.audit)] == list(range(160, 0, -1))
    assert [row["number"] for row in newest_rows(home.audit, writer=1)] == list(range(39, -1, -1))
    assert next(newest_rows(home.audit, before=20))["seq"] == 19
    home.audit.files()[1].unlink()
    assert "removed or reordered" in problems(home)


@given(st.lists(st.integers(0, 20_000), max_size=8), st.booleans())
def test_lines_are_read_backwards(lengths, ends_in_newline):
    content = b"\n".join(b"x" * length for length in lengths) + b"\n" * ends_in_newline
    assert list(log.lines_backwards(io.BytesIO(content))) == content.splitlines(True)[::-1]


def test_show_filters_and_limits(sai, home):
    fill(home)
    home.audit.record("other.row", None, skill="a")
    assert [
        row["number"]
        for row in sai("audit", "show", "--event", "test", "--limit", 2, "--json").rows
    ] == [4, 5]
    assert "other.row skill=a" in sai("audit", "show", "--skill", "a").out
