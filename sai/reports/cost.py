"""What was spent, from the ledger's daily totals. Its size does not grow with the audit log."""

import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from sai.home import Home
from sai.llm.prices import read_prices
from sai.llm.protocol import TYPICAL_CALL, Usage
from sai.llm.registry import read_registry
from sai.overlay.history import active_release
from sai.overlay.release import Release
from sai.policy.budgets import NANO, committed, read_caps, today
from sai.store.database import Database

GROUPS = ("day", "skill", "tier", "model", "purpose")

_SUMS = "sum(calls) AS calls, sum(nano_usd) / 1e9 AS usd"
_LIVE = "day >= ? AND purpose IN ('run', 'backfill')"


@dataclass(frozen=True)
class CostReport:
    since: str
    total_usd: float
    """The sum of `cost_usd` over the audit log's rows."""
    unsettled_usd: float
    """Reserved for calls under way or cut off by a kill. It counts against the caps."""
    month_usd: float
    monthly_cap_usd: float
    items: int
    usd_per_1000_items: float | None
    compared_with: str
    all_cloud_usd: float | None
    saving_usd: float | None
    by_day: list[dict[str, Any]]
    by_skill: list[dict[str, Any]]
    by_tier: list[dict[str, Any]]
    by_model: list[dict[str, Any]]
    by_purpose: list[dict[str, Any]]


def period_start(days: int) -> tuple[str, float]:
    """The first of the last `days` local days, today included, and when it began."""
    first = date.fromisoformat(today()) - timedelta(days - 1)
    return first.isoformat(), time.mktime(datetime(first.year, first.month, first.day).timetuple())


def cost_report(home: Home, days: int) -> CostReport:
    db, release = home.db, active_release(home)
    since, began = period_start(days)

    def usd(table: str, where: str = "day >= ?") -> float:
        return (db.value(f"SELECT sum(nano_usd) FROM {table} WHERE {where}", (since,)) or 0) / NANO

    def by(group: str) -> list[dict[str, Any]]:
        order = "day" if group == "day" else "usd DESC, calls DESC"
        sql = f"SELECT {group}, {_SUMS} FROM spend WHERE day >= ? GROUP BY 1 ORDER BY {order}"
        return [dict(row) for row in db.all(sql, (since,))]

    items, settled = db.all(
        "SELECT count(*), total(state = 'settled') FROM decisions "
        "WHERE at >= ? AND +state NOT IN ('deferred', 'set_aside')",
        (began,),
    )[0]
    on_items = usd("spend", _LIVE)
    model, each = cloud_cost_per_item(db, release, since)
    all_cloud = None if each is None else each * settled  # what is left open saves nothing
    return CostReport(
        since,
        usd("spend"),
        usd("holds"),
        committed(db, f"{today()[:7]}-01") / NANO,
        read_caps(release.files).monthly_usd,
        items,
        on_items * 1000 / items if items else None,
        model,
        all_cloud,
        None if all_cloud is None else all_cloud - on_items,
        *map(by, GROUPS),
    )


def cost_rows(db: Database, days: int) -> list[dict[str, Any]]:
    """The ledger's own rows, for a spreadsheet."""
    rows = db.all(
        f"SELECT {', '.join(GROUPS)}, location, calls, failures, input AS input_tokens, "
        "cache_read AS cache_read_tokens, cache_write AS cache_write_tokens, "
        "output AS output_tokens, nano_usd / 1e9 AS usd FROM spend WHERE day >= ?",
        (period_start(days)[0],),
    )
    return [dict(row) for row in rows]


def cloud_cost_per_item(db: Database, release: Release, since: str) -> tuple[str, float | None]:
    """At the cloud model's price, for prompts of the size that the cascade really sent."""
    prices, cloud = (
        read_prices(release.files),
        read_registry(release.files).roles.get("cascade_cloud"),
    )
    name = cloud.model if cloud else prices.compare_with
    measured = db.one(
        "SELECT sum(calls - failures), sum(input), sum(output), sum(cache_read), sum(cache_write) "
        f"FROM spend WHERE {_LIVE} AND input > 0 AND calls > failures AND skill IN "
        "(SELECT skill FROM runs) GROUP BY location ORDER BY location = 'cloud' DESC",
        (since,),
    )
    usage = Usage(*(tokens // measured[0] for tokens in measured[1:])) if measured else TYPICAL_CALL
    price = prices.of(name)
    return name, price.cost(usage) if price else None
