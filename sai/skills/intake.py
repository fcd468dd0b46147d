"""Where a run's items come from: the owner's mailboxes, or a file that is named."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sai.errors import SaiError
from sai.files.cases import read_cases
from sai.home import Home
from sai.items import canonical, sha256
from sai.mail.mailbox import Arrival, Mailbox, Page, Unseen
from sai.mail.sources import MAILBOXES, Source, open_mailbox, read_sources
from sai.skills import triggers
from sai.skills.loader import Skill

PAGE = 500


class CaseFile:
    """A file of cases, read as a mailbox. One bad row refuses the file before any is handled."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def changes(self, cursor: str | None, unseen: Unseen) -> Iterator[Page]:
        with self.path.open("rb") as file:
            total = sum(1 for _ in read_cases(self.path.name, file, labelled=False))
            file.seek(0)
            cases, done = read_cases(self.path.name, file, labelled=False), 0
            while page := [case for _, case in islice(cases, PAGE)]:
                keyed = {sha256(canonical([case.case_id, case.input])): case for case in page}
                done += len(page)
                new = [Arrival(key, keyed[key].item) for key in unseen(list(keyed))]
                yield Page(new, progress=done / total)


def inboxes(home: Home, skill: Skill, input_file: Path | None) -> dict[str, Mailbox]:
    """By the name that keys their items: a mailbox's own, or else the file's path."""
    sources = read_sources(skill.release.files)
    if input_file is not None:
        path = Path(os.path.expanduser(input_file)).resolve()
        if not path.exists():
            raise SaiError(f"There is no file {input_file}. Give a .eml, .mbox or .jsonl file.")
        if os.fsencode(path).decode(errors="replace") != str(path):
            raise SaiError(f"The path {path} is not UTF-8. Rename it.")
        if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
            return {str(path): CaseFile(path)}
        same = {
            name: source
            for name, source in sources.items()
            if source.is_local and Path(source.source).expanduser().resolve() == path
        }
        sources = same or {str(path): Source.model_validate({"source": str(path)})}
        return {name: open_mailbox(home, name, source) for name, source in sources.items()}
    if not triggers.reads_mail(skill.manifest, skill.file):
        if skill.manifest.trigger.kind == "manual":
            raise SaiError(f"{skill.id} reads no mailbox. Name its items with `--input FILE`.")
        return triggers.own_inbox(skill.manifest, skill.file)
    if not sources:
        raise SaiError(
            "No mailbox is connected. Run `sai connect gmail` or `sai connect imap`, name one in "
            f"{MAILBOXES}, or give a file with `--input FILE`."
        )
    query = triggers.trigger_config(skill.manifest, skill.file).query
    return {name: triggers.matching(home, name, it, query) for name, it in sources.items()}
