"""What the small commands cost, beside importing the three libraries that they cannot avoid."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from sai.demo.mail import sample_messages, write_mbox
from scripts.benchmarks._tools import Cost, Installation, python_cost, scratch

REPEATS = 7
FILES = 700
IMPORTS = "import typer, yaml; from pydantic import BaseModel"


def best(run: Callable[[], Cost]) -> float:
    return min(run().cpu for _ in range(REPEATS))


def measure(data: Path | None) -> dict[str, float]:
    with scratch() as folder:
        sai, edits = Installation(folder), count()
        write_mbox(folder / "in.mbox", (raw for _, raw in sample_messages(500)))
        sai.sai("init", "--yes", "--mailbox", folder / "in.mbox")
        sai.sai("run", "email-tagger")
        seconds = {
            "help": best(lambda: sai.sai("--help")),
            "status": best(lambda: sai.sai("status")),
            "idle_run": best(lambda: sai.sai("run", "email-tagger")),
        }

        def apply_an_edit() -> Cost:
            (sai.overlay / "prompts/note-0.md").write_text(f"Edit {next(edits)}\n")
            return sai.sai("apply", "--yes")

        (sai.overlay / "prompts").mkdir()
        for number in range(FILES):
            (sai.overlay / f"prompts/note-{number}.md").write_text(f"Note {number}\n" * 200)
        seconds["apply_700_files"] = best(apply_an_edit)
        imports = best(lambda: python_cost("-c", IMPORTS, env=sai.env))
    ratios = {f"{name}_against_imports": cpu / imports for name, cpu in seconds.items()}
    return {"imports_cpu_seconds": imports, **ratios}
