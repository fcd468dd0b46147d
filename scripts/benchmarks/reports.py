"""`sai cost --days 7` on a log of a million rows, beside the same command on an empty one."""

import json
import random
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from sai.home import Home
from sai.llm.prices import read_prices
from sai.llm.protocol import Usage
from sai.overlay.history import active_release
from sai.policy.budgets import Budget, Caps, Claim, Ledger, settle
from sai.reports.cost import period_start
from scripts.benchmarks._tools import Installation, scratch

ROWS, DAYS, ROUNDS = 1_000_000, 100, 5
ROWS_AN_ITEM = 5  # a gate decision and a call for the model, the same for the label, and a read
MODELS = ("claude-haiku-5-5", "claude-sonnet-5-6", "gpt-6-luna")


def measure(data: Path | None) -> dict[str, float]:
    with scratch() as folder:
        empty, full = (Installation(folder / name) for name in ("empty", "full"))
        for installation in (empty, full):
            installation.sai("init", "--yes")
        home = Home(full.home, full.overlay)
        _fill(home)
        costs = [[it.sai("cost", "--days", 7) for it in (empty, full)] for _ in range(ROUNDS)]
        empty_cpu, full_cpu = (min(cost.cpu for cost in side) for side in zip(*costs, strict=True))
        command = [sys.executable, "-m", "sai", "cost", "--days", "7", "--json"]
        reported = json.loads(subprocess.check_output(command, env=full.env))["total_usd"]
        rows, logged = _sum_of_log(home, period_start(7)[1])
    return {
        "audit_rows": rows,
        "empty_cpu_seconds": empty_cpu,
        "full_cpu_seconds": full_cpu,
        "time_ratio": full_cpu / empty_cpu,
        "peak_megabytes": max(pair[1].megabytes for pair in costs),
        "total_usd": reported,
        "difference_usd": abs(reported - logged),
    }


def _fill(home: Home) -> None:
    """Through the real ledger and log, with a decision for each item, a day in one transaction."""
    release, db, chance = active_release(home), home.db, random.Random(1)
    prices, now, item = read_prices(release.files), time.time(), 0
    caps = Caps(monthly_usd=1e6, daily_usd=1e6)
    ledgers = [Ledger(db, caps, f"skill-{n}", Budget(), 1, ROWS) for n in range(3)]
    for age in reversed(range(DAYS)):
        at, rows = now - age * 86400, []
        with patch("time.time", lambda at=at: at), db.transaction():
            for _ in range(ROWS // ROWS_AN_ITEM // DAYS):
                ledger, model, item = chance.choice(ledgers), chance.choice(MODELS), item + 1
                usage = Usage(chance.randrange(3000), chance.randrange(200), chance.randrange(900))
                usd = round(prices.models[model].cost(usage), 9)
                hold = ledger.reserve(Claim("cloud_llm", model, "cloud", str(item), 0.05, 1))
                settle(db, hold, usd, usage, ms=chance.randrange(2000))
                row = {"release": release.digest, "skill": ledger.skill, "item": item}
                rows += [{"event": "gate.decision", **row}] * (ROWS_AN_ITEM - 1)
                rows.append({"event": "model.call", **row, "model": model, "cost_usd": usd})
                blank = dict.fromkeys(("mailbox", "ref", "thread", "sender", "subject"), "")
                db.insert("items", id=item, key=str(item), stored_at=at, **blank)
                outcome = {"state": "settled", "tier": "cloud_llm", "cost_usd": usd, "steps": "[]"}
                db.insert("decisions", **row, **outcome, run=1, at=at)
            home.audit.record_all(rows)


def _sum_of_log(home: Home, since: float) -> tuple[int, float]:
    rows, total = 0, 0.0
    for path in home.audit.files():
        with path.open("rb") as file:
            for line in file:
                rows += 1
                if b"cost_usd" in line:
                    row = json.loads(line)
                    if datetime.fromisoformat(row["at"]).timestamp() >= since:
                        total += row["cost_usd"]
    return rows, total
