"""What a backfill may cost, to be shown before the owner confirms it."""

from sai.errors import SaiError
from sai.llm.prices import BATCH_SHARE
from sai.llm.registry import read_registry
from sai.overlay.release import Release
from sai.policy.budgets import Budget, read_caps
from sai.reports.cost import cloud_cost_per_item, period_start
from sai.store.database import Database

MEASURED_DAYS = 30


def backfill_estimate(db: Database, release: Release, budget: Budget, items: int | None) -> str:
    """`items` is None where they have not been counted."""
    cloud = read_registry(release.files).roles.get("cascade_cloud")
    can_batch = cloud is not None and cloud.provider == "anthropic"
    if budget.batch and not can_batch:
        raise SaiError("--batch needs Anthropic as the cloud tier. Run `sai connect anthropic`.")
    name, each = cloud_cost_per_item(db, release, period_start(MEASURED_DAYS)[0])
    if cloud is None or each is None:
        return "It costs nothing: no cloud model is in use."
    usd = each * (1000 if items is None else items) * (BATCH_SHARE if budget.batch else 1)
    limit = read_caps(release.files).backfill_usd if budget.limit_usd is None else budget.limit_usd
    text = (
        f"If every item needs {name}, it costs about ${usd:,.2f}"
        f"{' per 1,000' if items is None else ''}. It stops spending at ${limit:g}."
    )
    if budget.batch:
        return f"{text} Answers arrive within a day, and ordinary runs pick them up."
    return f"{text} --batch halves the price, for answers within a day." if can_batch else text
