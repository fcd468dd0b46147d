"""Search in a long conversation: how often the turn that holds the answer is found.

The conversation is synthetic and its questions are model-labelled. Each is asked in other words
than its answer, among small talk on the same topics. A quarter ask by topic and month alone.
"""

import csv
import io
import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

from sai.assistant.library import engine_for, open_memory
from sai.assistant.people import OWNER
from sai.home import Home
from sai.search.documents import Documents
from scripts.benchmarks._tools import scratch

SPEAKERS = ("Host", "Guest")
SESSIONS = 20
SMALL_TALK = 11  # exchanges a session
HITS = 5
CHARACTERS = 2000

REMARKS = [
    "I keep meaning to ask you about {}.",
    "Someone at lunch went on and on about {}, and I thought of you.",
    "Honestly, I have had no time to think about {} this week.",
    "It is funny how much {} can change your mood.",
    "I saw an article on {} and did not get past the first page.",
    "Do you remember when we first talked about {}?",
    "What would you do differently about {}, if you could start again?",
    "My weekend was mostly chores, with a little of {} in between.",
]
REPLIES = [
    "That makes sense, and I am glad you told me.",
    "You always know how to make me laugh!",
    "Let us plan a proper visit and talk it through.",
    "I feel the same, though it takes a lot of patience.",
    "Good friends help more than anything.",
    "There is nothing new to report, but I will keep you posted.",
    "It has been a long day, so ask me again next time.",
]


@dataclass(frozen=True)
class Turn:
    at: datetime
    speaker: str
    text: str


Questions = list[tuple[str, str]]
Search = Callable[[str], list[str]]


def measure(data: Path | None) -> dict[str, float]:
    turns, questions = conversation()
    figures = {}
    with scratch() as folder:
        for name, search in searches(folder, turns):
            figures |= {f"{name}_{key}": it for key, it in recall(search, questions).items()}
    return figures


def conversation() -> tuple[list[Turn], Questions]:
    chance = random.Random(0)
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as file:
        facts = list(csv.DictReader(file, delimiter="\t"))
    turns, questions = [], []
    for session in range(SESSIONS):
        at = datetime(2024, 1, 9, 18) + timedelta(days=17 * session)
        exchanges = [
            (
                chance.choice(REMARKS).format(chance.choice(facts)["topic"]),
                " ".join(chance.sample(REPLIES, 2)),
                chance.randrange(2),
            )
            for _ in range(SMALL_TALK)
        ]
        for number, fact in enumerate(facts[session::SESSIONS]):
            who = chance.randrange(2)
            exchanges.append((fact["lead"], f"{fact['answer']} {chance.choice(REPLIES)}", who))
            questions.append((fact["question"].format(who=SPEAKERS[who]), fact["answer"]))
            if number == session % 3:
                dated = f"What did {SPEAKERS[who]} say about {fact['topic']} in {at:%B %Y}?"
                questions.append((dated, fact["answer"]))
        chance.shuffle(exchanges)
        for lead, answer, who in exchanges:
            turns += [Turn(at, SPEAKERS[1 - who], lead), Turn(at, SPEAKERS[who], answer)]
    return turns, questions


def transcripts(turns: list[Turn]) -> dict[str, str]:
    sessions = [(at, list(said)) for at, said in groupby(turns, lambda turn: turn.at)]
    table = io.StringIO()
    csv.writer(table).writerows(
        [("time", "speaker", "text"), *((it.at, it.speaker, it.text) for it in turns)]
    )
    return {
        "md": "".join(
            f"## {at:%d %B %Y}\n\n" + "".join(f"**{it.speaker}:** {it.text}\n\n" for it in said)
            for at, said in sessions
        ),
        "txt": "\n".join(
            f"Chat on {at:%B %d, %Y}\n" + "".join(f"{it.speaker}: {it.text}\n" for it in said)
            for at, said in sessions
        ),
        "json": json.dumps(
            [
                {
                    "date": f"{at:%Y-%m-%d}",
                    "messages": [{"speaker": it.speaker, "text": it.text} for it in said],
                }
                for at, said in sessions
            ],
            indent=2,
        ),
        "csv": table.getvalue(),
    }


def searches(folder: Path, turns: list[Turn]) -> Iterator[tuple[str, Search]]:
    for kind, text in transcripts(turns).items():
        (file := folder / f"chat.{kind}").write_text(text, "utf-8")
        yield kind, _in_document(Home(folder / kind, folder / kind), file)
    history = open_memory(Home(folder / "memory", folder / "memory"), None, OWNER).history
    with history.db.transaction():
        for lead, answer in zip(turns[::2], turns[1::2], strict=True):
            id = history.begin(lead.text)
            history.db.execute("UPDATE turns SET at = ? WHERE id = ?", [lead.at.timestamp(), id])
            history.finish(id, answer.text)
    yield "memory", lambda query: [text for _, text in history.search(query, HITS)]


def _in_document(home: Home, file: Path) -> Search:
    documents = Documents(home, engine_for(None))
    documents.ingest(file)
    return lambda query: [hit.passage.text for hit in documents.search(query, HITS)]


def recall(search: Search, questions: Questions) -> dict[str, float]:
    """Long hits find more by chance, so one figure counts characters instead."""
    started = time.process_time()
    found = [(answer, search(question)) for question, answer in questions]
    totals = {
        "query_ms": (time.process_time() - started) * 1000,
        f"recall_at_{HITS}": sum(answer in "".join(hits) for answer, hits in found),
        f"recall_in_{CHARACTERS}_characters": sum(
            answer in "".join(hits)[:CHARACTERS] for answer, hits in found
        ),
    }
    return {name: total / len(questions) for name, total in totals.items()}
