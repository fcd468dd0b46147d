"""`sai run` and `sai undo`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from sai.cascade.tier import Decision
from sai.cli.output import TERMINAL, Json, Yes, counted, emit, progress, say, table, warn
from sai.errors import SaiError
from sai.home import Home
from sai.mail.health import withheld_notes
from sai.policy.budgets import Budget
from sai.skills import labels
from sai.skills.decisions import decision_json
from sai.skills.runner import Summary, run_skill
from sai.upkeep.retention import prune_if_due

MAX_LISTED = 20
_STATES = {
    "undecided": "left undecided, without a label. `sai review` asks you about them",
    "deferred": "held up by an outage or a cap. A later run tries again",
    "set_aside": "set aside as unreadable",
}


def run(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="For example email-tagger.")],
    input_file: Annotated[
        Path | None, typer.Option("--input", metavar="FILE", help="A .eml, .mbox or .jsonl file.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Decide, but label nothing and mark nothing.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Stop after N items.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Backfill: 2026-10-01, 90d, 6w, 3m or 1y.")
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Backfill what this search finds.")
    ] = None,
    half_price: Annotated[
        bool, typer.Option("--batch", help="Backfill at half price; later runs get the answers.")
    ] = False,
    max_usd: Annotated[
        float | None, typer.Option(min=0, max=1e6, metavar="USD", help="A backfill's spending cap.")
    ] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Handle the items that are new in your mailboxes, or those in a file."""
    home, is_backfill = Home.from_environment(), (since, query) != (None, None)
    if input_file if is_backfill else (half_price or max_usd is not None):
        raise typer.BadParameter("A backfill takes --since or --query, and no --input.")
    listed: list[Decision] = []
    handled = 0
    with progress("Handled") as show:

        def watch(batch: Sequence[Decision], share: float | None) -> None:
            nonlocal handled
            handled += len(batch)
            show(handled, share)
            if json:
                emit(*map(decision_json, batch))
            listed.extend(batch[: MAX_LISTED - len(listed)])
            for decision in batch:
                if decision.problem:
                    warn(f"Set aside {decision.item.id}: {decision.problem}")

        if is_backfill:
            from sai.cli.backfill import backfill
            from sai.skills.backfill import select

            summary = backfill(
                home,
                skill,
                select(since, query),
                watch,
                budget=Budget("backfill", max_usd, batch=half_price),
                limit=limit,
                dry_run=dry_run,
                yes=yes,
                json=json,
            )
        else:
            summary = run_skill(
                home, skill, input_file=input_file, dry_run=dry_run, limit=limit, watcher=watch
            )
    if not dry_run:
        prune_if_due(home)
    for note in withheld_notes(home.db):
        warn(note)
    if summary and not json:
        if listed and (dry_run or input_file):
            table(["id", "label", "tier", "about"], map(_row, listed))
        show_summary(summary)
    for action, state, reason, number in summary.effects if summary else ():
        if state != "done":
            advice = " `sai proposals` lists them." if state in ("waiting", "unknown") else ""
            warn(f"{action}: {number:,} {state}{f' ({reason})' if reason else ''}.{advice}")


def _row(decision: Decision) -> list[str]:
    answer, item = decision.answer, decision.item
    about = answer.output if answer and answer.output is not None else item.subject or item.text
    return [item.id[:40], decision.label or "-", answer.tier if answer else "-", str(about)[:60]]


def show_summary(summary: Summary) -> None:
    name = "Dry run" if summary.run is None else f"Run {summary.run}"
    if summary.relabels:
        say(f"Took your relabels of {counted(summary.relabels, 'thread')} as verdicts.")
    if not summary.handled:
        say(f"{name}: nothing new.")
        return
    say(f"{name} handled {counted(summary.handled, 'item')} for ${summary.cost_usd:.4f}.")
    if summary.tiers:
        say(f"  {summary.tiers.total():,} settled, by {_tally(summary.tiers)}")
    if summary.labels:
        say(f"    {_tally(summary.labels)}")
    for state, words in _STATES.items():
        if summary.states[state]:
            say(f"  {summary.states[state]:,} {words}.")
    for tier, reason in summary.absent.items():
        say(f"  {tier}: {reason}")
    if any(it.action == labels.LABEL and it.state == "done" for it in summary.effects):
        say(f"`sai explain ID` says why; `sai undo {summary.run}` takes the labels back.")


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common(12))


def undo(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's number, or `last`.")],
    json: Json = False,
) -> None:
    """Take back the labels of a run. Those items are not labelled again by themselves."""
    if run.lower() != "last" and not (run.isdecimal() and len(run) < 19):
        raise SaiError(f"There is no run '{run}'. Give a run's number, or `last`.")
    undone = labels.undo(Home.from_environment(), int(run) if run.isdecimal() else None, TERMINAL)
    if json:
        emit(vars(undone))
        return
    say(f"Took back what run {undone.run} gave {counted(undone.items, 'item')}.")
    if undone.kept:
        say(f"Left alone: {counted(undone.kept, 'item')} on which you have given a verdict.")
    if undone.unconfirmed:
        say(f"Not confirmed by the mailbox yet: {undone.unconfirmed:,}. See `sai status`.")
