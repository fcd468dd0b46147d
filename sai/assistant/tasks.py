"""A person's scheduled tasks. The next time is stored, so restarts and clock changes lose none."""

import time
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Literal

from sai.assistant.memory.core import Core
from sai.errors import SaiError

MAX_TASKS = 200

Mode = Literal["remind", "do"]


@dataclass(frozen=True)
class Task:
    id: int
    channel: str
    text: str
    mode: Mode | Literal["report"]
    """A report is the outcome of a `do` task, on its way to the person."""
    cron: str | None
    due: float


class Tasks:
    def __init__(self, core: Core) -> None:
        self.db = core.db
        self.core = core

    def all(self) -> list[Task]:
        query = "SELECT id, channel, text, mode, cron, due FROM tasks WHERE person = ? ORDER BY due"
        return [Task(*row) for row in self.db.all(query, [self.core.person])]

    def add(self, text: str, mode: Mode, channel: str, when: datetime | str) -> Task:
        """`when` is one time, local unless it has an offset, or a cron line."""
        zone, now = self.core.zone, time.time()
        if isinstance(when, str):
            cron, due = when, next_time(when, zone, now)
        else:
            cron, due = None, when.replace(tzinfo=when.tzinfo or zone).timestamp()
        if due <= now:
            raise SaiError(f"That time has passed: it is now {local_time(now, zone)}.")
        with self.db.transaction():
            tasks = self.all()
            for task in tasks:
                if task == Task(task.id, channel, text, mode, cron, due):
                    return task
            if len(tasks) >= MAX_TASKS:
                raise SaiError(f"There are {MAX_TASKS} tasks already. Cancel one first.")
            row = {"channel": channel, "text": text, "mode": mode, "cron": cron, "due": due}
            id = self.db.insert("tasks", person=self.core.person, **row)
        return Task(id, channel, text, mode, cron, due)

    def cancel(self, id: int) -> None:
        query = "DELETE FROM tasks WHERE person = ? AND id = ?"
        if not self.db.execute(query, [self.core.person, id]).rowcount:
            raise SaiError(f"There is no task r{id}.")

    def advance(self, task: Task) -> bool:
        """Move on to its next time, however many were missed. False if someone else just did."""
        if task.cron:
            due = next_time(task.cron, self.core.zone, time.time())
            query = "UPDATE tasks SET due = ? WHERE id = ? AND due = ?"
            return bool(self.db.execute(query, [due, task.id, task.due]).rowcount)
        return bool(self.db.execute("DELETE FROM tasks WHERE id = ?", [task.id]).rowcount)

    def begin(self, task: Task, report: str) -> Task | None:
        """Advance a task, and leave a report in its place that is due now."""
        with self.db.transaction():
            if not self.advance(task):
                return None
            row = {"channel": task.channel, "text": report, "mode": "report", "due": task.due}
            id = self.db.insert("tasks", person=self.core.person, **row)
        return Task(id, task.channel, report, "report", None, task.due)

    def report(self, task: Task, text: str) -> Task:
        self.db.execute("UPDATE tasks SET text = ? WHERE id = ?", [text, task.id])
        return replace(task, text=text)

    def follow_zone(self) -> None:
        """Repeating tasks keep their time of day when the person changes time zone."""
        for task in self.all():
            if task.cron and task.due > time.time():
                self.advance(task)

    def describe(self, task: Task) -> str:
        repeats = f", repeating ({task.cron})" if task.cron else ""
        # A report may quote outside text, and this line is shown to the model as clean.
        text = "an outcome, not yet delivered" if task.mode == "report" else task.text
        return f"r{task.id}  {local_time(task.due, self.core.zone)}{repeats}: {text}"


def next_time(cron: str, zone: tzinfo, after: float) -> float:
    """By the wall clock: a time that occurs twice fires once, and one that is skipped, later."""
    from croniter import CroniterError, croniter

    try:
        if len(cron.split()) != 5:
            raise CroniterError
        times = croniter(cron, datetime.fromtimestamp(after, zone).replace(tzinfo=None))
        while True:
            due: float = times.get_next(datetime).replace(tzinfo=zone, fold=0).timestamp()
            if due > after:
                return due
    except CroniterError:
        raise SaiError(
            f"'{cron}' is not a cron line that ever fires. Give minute, hour, day, month and "
            "weekday, as in '30 8 * * 1-5'."
        ) from None


def local_time(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%A %Y-%m-%d %H:%M} ({zone})"
