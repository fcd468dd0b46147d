"""What goes wrong. Each fault is a context that lasts for some of the laptop's waking hours."""

import os
import resource
import sqlite3
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import pytest

from tests.year.post import DAY

HOME_ZONE, FAR_ZONE = "CST6CDT,M3.2.0,M11.1.0", "JST-9"


class Spell(NamedTuple):
    fault: str
    first: int
    last: int
    """Both count the times that the laptop is opened."""


def set_zone(zone):
    os.environ["TZ"] = zone
    time.tzset()


@contextmanager
def _setting(owner, name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, value)
        yield


@contextmanager
def _files_end_at(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def full_disk(world):
    return _files_end_at(0)


def filling_disk(world):
    """It runs out in the middle of a row of the audit log."""
    return _files_end_at(world.home.audit.path.stat().st_size + world.random.randrange(100, 4000))


@contextmanager
def locked_database(world):
    with closing(sqlite3.connect(world.home.database_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def expired_tokens(world):
    """It lasts until the owner hears of it and signs in again."""
    world.google.revoke_all()
    yield


@contextmanager
def sleep(world):
    with _setting(world, "is_asleep", True):
        yield
    world.google.gmail.expire_history()


@contextmanager
def travel(world):
    set_zone(FAR_ZONE)
    yield
    set_zone(HOME_ZONE)


@contextmanager
def slack_outage(world):
    world.slack.faults["chat.postMessage"] = ["lose", *["service_unavailable"] * 100]
    yield
    world.slack.faults.clear()


@contextmanager
def offline(world):
    with _setting(world.google, "serve", lambda *request: None), slack_outage(world):
        yield


FAULTS = {  # how it is brought about, and for how many openings
    "kills": (lambda world: _setting(world, "is_deadly", True), 1),
    "full disk": (full_disk, 2),
    "filling disk": (filling_disk, 1),
    "locked database": (locked_database, 1),
    "expired tokens": (expired_tokens, 4),
    "offline": (offline, 1),
    "flaky Gmail": (lambda world: _setting(world.google, "failure_rate", 0.2), 2),
    "local model down": (lambda world: _setting(world.models, "down", {"local"}), 5),
    "cloud model down": (lambda world: _setting(world.models, "down", {"cloud"}), 3),
    "Slack down": (slack_outage, 3),
    "sleep": (sleep, 15),
    "another time zone": (travel, 4),
    "clock behind": (lambda world: _setting(world, "skew", -2 * DAY), 2),
    "clock ahead": (lambda world: _setting(world, "skew", 20 * DAY), 3),
}
STORAGE = {"full disk", "filling disk", "locked database"}


def plan_faults(random, openings, rounds):
    """Each fault `rounds` times, the common ones thrice as often, in turn and in a random order."""
    names = [*FAULTS, *["kills", "offline"] * 2] * rounds
    random.shuffle(names)
    calm = openings - sum(FAULTS[name][1] for name in names)
    spells, taken = [], 0
    for name, gap in zip(names, sorted(random.sample(range(1, calm), len(names))), strict=True):
        length = FAULTS[name][1]
        spells.append(Spell(name, gap + taken, gap + taken + length - 1))
        taken += length
    return spells
