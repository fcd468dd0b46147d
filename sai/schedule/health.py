"""The installed jobs, and which of them have stopped running."""

import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sai.home import Home
from sai.schedule.cron import next_firing

MAX_JOB_SECONDS = 2 * 3600
"""A job that takes longer is stopped. The next one goes on from there."""
LONGEST_GRACE_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Job:
    command: str
    """What follows `sai`."""
    cron: str | None
    """None for a job that is kept running."""

    @property
    def name(self) -> str:
        return self.command.replace(" ", "-")

    @property
    def skill(self) -> str:
        return self.command.partition("run ")[2]

    @property
    def alert(self) -> str:
        return f"job:{self.name}"

    def log(self, home: Home) -> Path:
        return home.path / "logs" / f"{self.name}.log"


@dataclass(frozen=True)
class JobHealth:
    job: Job
    last_success: float | None
    failures: int
    overdue: bool

    @property
    def state(self) -> str:
        return "failing" if self.failures else "overdue" if self.overdue else "installed"


def installed_jobs(home: Home) -> list[JobHealth]:
    found, now = [], time.time()
    of_runs = "SELECT {} FROM runs WHERE skill = ? AND state = ? ORDER BY id DESC LIMIT 1"
    for row in home.db.all("SELECT * FROM jobs"):
        job = Job(row["command"], row["cron"])
        # A run by hand does the job's work too.
        done = home.db.value(of_runs.format("finished_at"), (job.skill, "done"))
        running = home.db.value(of_runs.format("started_at"), (job.skill, "running"))
        success = max(row["succeeded_at"] or 0, done or 0)
        busy = now - max(row["running_since"] or 0, running or 0) < MAX_JOB_SECONDS
        late = job.cron and now > _deadline(job.cron, max(success, row["installed_at"]))
        found.append(JobHealth(job, success or None, row["failures"], bool(late) and not busy))
    return found


def job_problems(home: Home) -> list[str]:
    """A sentence for each overdue job, with the repair."""
    return [
        f"The job `sai {health.job.command}` is overdue: {_since(health.last_success)}. "
        + (
            f"It is failing; see {health.job.log(home)} and run `sai doctor`."
            if health.failures
            else "Unless the machine was just asleep, run `sai schedule install`."
        )
        for health in installed_jobs(home)
        if health.overdue
    ]


def _deadline(cron: str, since: float) -> float:
    """One missed firing is forgiven, but a daily or weekly job does not get a whole period."""
    missed = next_firing(cron, since)
    return min(next_firing(cron, missed) + 30, missed + LONGEST_GRACE_SECONDS)


def _since(success: float | None) -> str:
    if success is None:
        return "it has never succeeded"
    return f"its last success was at {datetime.fromtimestamp(success):%Y-%m-%d %H:%M}"
