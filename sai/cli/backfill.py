"""The preview and the question that come before `sai run --since` or `--query`."""

from sai.cli.output import confirm, counted, emit, say, warn
from sai.home import Home
from sai.llm.prices import BATCH_SHARE
from sai.mail.mailbox import DAY, Selection
from sai.skills.backfill import estimate, preview, run_backfill
from sai.skills.runner import Summary, Watcher


def backfill(
    home: Home,
    skill: str,
    selection: Selection,
    watcher: Watcher,
    *,
    limit: int | None,
    batch: bool,
    dry_run: bool,
    yes: bool,
    json: bool,
) -> Summary | None:
    """None if it ends with the preview."""
    found, out = preview(home, skill, selection, limit), warn if json else say
    before = f"; {found.done:,} more were handled before" if found.done else ""
    out(f"{counted(found.count, 'message')} to handle{before}.")
    expected, most, cap = estimate(home, found.skill, found.count)
    expected, most = (usd * BATCH_SHARE if batch else usd for usd in (expected, most))
    if found.count:
        out(f"Time: {_duration(found.seconds)} at the mailbox's pace, plus what models take.")
        cloud = (
            f"about ${expected:.2f}, or ${most:.2f} if all reach the cloud; capped at ${cap:.2f}"
        )
        out(f"Cost: {cloud if most else '$0.00, as no cloud model is connected'}.")
    if dry_run and json:
        emit({"messages": found.count, "seconds": found.seconds, "cost_usd": expected})
    if dry_run or not found.count:
        return None
    confirm("Start? If it is stopped, the same command goes on from there.", yes)
    return run_backfill(home, found, batch, watcher)


def _duration(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"about {seconds / size:.0f} {unit}"
    return "a minute or so"
