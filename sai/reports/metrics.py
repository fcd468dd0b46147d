"""Who settles the work, how the models behave, and how each release did in its evals."""

from collections import Counter
from typing import Any

from sai.home import Home
from sai.overlay.history import active_release
from sai.policy.budgets import Budget
from sai.reports.cost import period_start
from sai.skills.loader import load_skills
from sai.store.database import Database

RELEASES_SHOWN = 10

Rows = list[dict[str, Any]]


def metrics_report(home: Home, days: int) -> dict[str, Rows]:
    since, began = period_start(days)
    db = home.db
    return {
        "error_budgets": _error_budgets(home),
        "tiers": _tiers(db, began),
        "models": _models(db, since),
        "releases": release_results(db),
    }


def _error_budgets(home: Home) -> Rows:
    return [
        {"skill": skill.id, "tier": tier, "standing": bar.standing()}
        for skill in load_skills(active_release(home))
        for tier, bar in skill.cascade(skill.recording_gate(home), Budget()).bars.items()
        if bar.has_budget and (bar.maker or bar.is_classifier)
    ]


def _tiers(db: Database, began: float) -> Rows:
    """Items that no tier settled are listed under their state."""
    rows = db.all(
        "SELECT skill, state, iif(state = 'settled', tier, NULL) AS settled_by, count(*) AS items "
        "FROM decisions WHERE at >= ? GROUP BY 1, 2, 3 ORDER BY 1, state != 'settled', items DESC",
        (began,),
    )
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row["skill"]] += row["items"]
    return [
        {
            "skill": skill,
            "tier": tier,
            "state": state,
            "items": items,
            "share": items / totals[skill],
        }
        for skill, state, tier, items in rows
    ]


def _models(db: Database, since: str) -> Rows:
    rows = db.all(
        "SELECT skill, tier, model, sum(calls) AS calls, sum(failures) AS failures, "
        "sum(ms) / sum(calls) AS mean_ms, max(slowest_ms) AS slowest_ms "
        "FROM spend WHERE day >= ? AND purpose IN ('run', 'backfill') "
        "GROUP BY 1, 2, 3 ORDER BY 1, calls DESC",
        (since,),
    )
    return [dict(row) for row in rows]


def release_results(db: Database) -> Rows:
    """Each skill's newest regression run. A case that crashed or met an outage counts as failed."""
    rows = db.all(
        "WITH recent AS (SELECT release, max(id) AS place FROM activations "
        "GROUP BY release ORDER BY place DESC LIMIT ?), "
        "newest AS (SELECT max(id) AS id, place FROM recent JOIN eval_runs USING (release) "
        "WHERE suite = 'regression' GROUP BY release, skill), "
        "verdicts AS (SELECT release, skill, place, json_extract(value, '$.verdict') AS verdict "
        "FROM newest JOIN eval_runs USING (id), json_each(results)) "
        "SELECT release, skill, sum(verdict = 'pass') AS passed, "
        "sum(verdict != 'not_run') AS ran, sum(verdict = 'not_run') AS not_run "
        "FROM verdicts GROUP BY release, skill ORDER BY place DESC, skill",
        (RELEASES_SHOWN,),
    )
    return [
        {**row, "pass_rate": row["passed"] / row["ran"] if row["ran"] else None} for row in rows
    ]
