from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from sai.assistant.reminders import deliver_due
from sai.assistant.tasks import next_time
from sai.errors import Unavailable
from tests.assistant.steps import reply, use

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def at(bot, time_machine):
    """Moves to a time in UTC and returns what is delivered then."""
    time_machine.move_to(datetime(2031, 1, 1, tzinfo=UTC))
    bot.say("I am in Berlin", use("set_preference", name="Time zone", value="berlin"))

    def move(time, send=None):
        time_machine.move_to(datetime.fromisoformat(time).replace(tzinfo=UTC))
        sent = []
        deliver_due(bot.home, bot.release, send or sent.append)
        return [reminder.text for reminder in sent]

    return move


def refuse(reminder):
    raise Unavailable("the channel is down")


def test_a_reminder_fires_once_in_the_persons_zone(bot, at):
    step = use("schedule_task", text="Call the bank", at="2031-01-02T09:00")
    bot.say("Remind me", step, step)
    assert at("2031-01-02 07:59") == []
    assert at("2031-01-02 08:01") == ["Reminder: Call the bank"]
    assert at("2031-01-02 08:02") == at("2031-01-02 07:00") == at("2031-01-02 08:03") == []
    assert bot.memory().history.recent(1)[0].reply == "Reminder: Call the bank"


def test_missed_times_fire_once_and_a_failed_send_loses_nothing(bot, at):
    bot.say("Daily", use("schedule_task", text="Stretch", cron="0 9 * * *"))
    at("2031-01-20 12:00", refuse)
    (late,) = at("2031-01-20 12:00")
    assert "It was due" in late
    assert at("2031-01-20 08:30") == []
    assert at("2031-01-21 08:00") == ["Reminder: Stretch"]


def test_a_repeating_task_follows_the_person_to_another_zone(bot, at):
    bot.say("Daily", use("schedule_task", text="Stretch", cron="0 12 * * *"))
    bot.say("Moved", use("set_preference", name="timezone", value="Asia/Tokyo"))
    assert at("2031-01-01 03:00") == ["Reminder: Stretch"]


@pytest.mark.parametrize("start", ["2031-03-28", "2031-10-24"])
def test_a_daily_task_fires_once_a_day_when_the_clocks_change(start):
    now, days = datetime.fromisoformat(start).replace(tzinfo=BERLIN).timestamp(), []
    for _ in range(4):
        now = next_time("30 2 * * *", BERLIN, now)
        days.append(datetime.fromtimestamp(now, BERLIN).toordinal())
    assert days == list(range(days[0], days[0] + 4))


def test_a_task_to_do_runs_once_even_if_its_report_must_wait(bot, at):
    bot.say("Later", use("schedule_task", text="Write a haiku", at="2031-01-02T09:00", mode="do"))
    bot.server.requests.clear()
    bot.server.queue.append(reply("Five, seven and five."))
    at("2031-01-02 08:00", refuse)
    assert at("2031-01-02 08:05") == ["Five, seven and five."]
    assert at("2031-01-02 08:10") == []
    assert len(bot.server.requests) == 1


def test_tasks_are_listed_and_cancelled(bot, at):
    bot.say("Daily", use("schedule_task", text="Stretch", cron="0 9 * * *"), use("list_tasks"))
    assert "r1  Wednesday 2031-01-01 09:00 (Europe/Berlin)" in bot.server.requests[-1].last
    bot.say("Stop that", use("cancel_task", task=1))
    assert at("2031-01-02 12:00") == []


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ({"at": "2020-01-01T09:00"}, "has passed"),
        ({"cron": "every day"}, "not a cron line"),
        ({"cron": "0 9 30 2 *"}, "not a cron line"),
        ({}, "either at or cron"),
    ],
)
def test_a_bad_time_is_explained_to_the_model(bot, when, cause):
    bot.say("Remind me", use("schedule_task", text="Never", **when))
    assert cause in bot.seen and not bot.memory().tasks.all()
