"""The figures of a simulation, month by month. Months are the world's, whatever the laptop says."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from tests.fakes.slack import buttons_of, text_of

TIERS = ("rules", "thread", "classifier", "local_llm", "cloud_llm", "owner")
PUSHES = ("question posts", "proposals", "notices", "desktop")
"""What reaches the owner unasked. Replies to what they have just said are counted apart."""


class Diary:
    def __init__(self, world):
        self.world = world
        self.months = defaultdict(Counter)
        self.said = []
        """All that reached the owner, as when, what kind and its text."""
        self._month_of = {}
        self._charges = self._posts = self._shown = 0

    def turn_to(self, now):
        self._now = datetime.fromtimestamp(now, UTC)
        self.month = self.months[f"{self._now:%b}"]

    def note(self):
        world, month = self.world, self.month
        self._month_of |= dict.fromkeys(world.delivered.keys() - self._month_of.keys(), month)
        month.update(world.tally)
        world.tally.clear()
        month["usd"] += sum(charge.usd for charge in world.models.bill[self._charges :])
        posts = world.slack.posts
        shown = [line for it in ("notify-send", "osascript") for line in world.programs.calls(it)]
        new = [(_kind(post), text_of(post)) for post in posts[self._posts :]]
        new += [("desktop", text) for text in shown[self._shown :]]
        self.said += [(self._now, kind, text) for kind, text in new]
        month.update(kind for kind, _ in new)
        month["questions"] += sum(
            it.endswith(" skip") for post in posts[self._posts :] for it in buttons_of(post)
        )
        self._charges, self._posts, self._shown = len(world.models.bill), len(posts), len(shown)

    def closed(self):
        """A message counts in the month of its arrival, for the tier that settled it."""
        world = self.world
        calls = [it.usd for it in world.models.bill if it.task.startswith("run ")]
        for key, tier, label, verdicts in world.home.db.all(
            "SELECT key, tier, label, (SELECT count(*) FROM verdicts WHERE item = items.id) "
            "FROM items JOIN decisions ON item = items.id"
        ):
            month, truth = self._month_of[key], world.delivered[key].bucket
            month.update(["messages", tier or "owner"])
            month["wrong"] += bool(tier) and label != truth
            month[f"{tier} wrong"] += bool(tier) and label != truth
            month["unlabelled"] += not world.google.gmail.names(key)
            month["verdicts"] += bool(verdicts)
            month["all cloud usd"] += sum(calls) / len(calls)
        self.effects = world.witness.effects
        return self

    @property
    def total(self):
        return sum(self.months.values(), Counter())

    def table(self):
        rows = [_row(name, it) for name, it in [*self.months.items(), ("All", self.total)]]
        lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def pushes(month):
    return sum(month[kind] for kind in PUSHES)


def error(month):
    """Among the messages that SAI settled without the owner."""
    return month["wrong"] / max(1, month["messages"] - month["owner"])


def _kind(post):
    offered = buttons_of(post)
    if any(it.startswith("reject ") for it in offered):
        return "proposals"
    if post.get("thread_ts", post["ts"]) != post["ts"]:
        return "replies"
    return "question posts" if offered else "notices"


def _row(name, month):
    return {
        "Month": name,
        "Mail": month["messages"],
        **{tier: f"{month[tier] / max(1, month['messages']):.0%}" for tier in TIERS},
        "Wrong": f"{error(month):.1%}",
        "Questions": month["questions"],
        "Verdicts": month["verdicts"],
        "Pushes": pushes(month),
        "Replies": month["replies"],
        "Cost": f"${month['usd']:.3f}",
        "All cloud": f"${month['all cloud usd']:.3f}",
    }
