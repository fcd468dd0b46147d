"""What the connected mailboxes ask of a release's labels and rules."""

from collections.abc import Iterator, Sequence

from sai.cascade.rules import PlacedRule, read_rules
from sai.errors import Invalid
from sai.files.yaml_file import parse_yaml
from sai.home import Home
from sai.mail.label_names import fold, gmail_problem, imap_problem
from sai.mail.parse import LEFT_OUT
from sai.mail.sources import MAILBOXES, read_sources
from sai.overlay.release import Release
from sai.policy.budgets import Budget
from sai.skills.loader import TAXONOMY_FILE, Skill

MAX_NAMED_RULES = 20


def check_mail(home: Home, release: Release, skills: Sequence[Skill]) -> list[str]:
    """Raises `Invalid` for a label or a rule that cannot work on mail. Returns notices."""
    sources = read_sources(release.files)
    taggers = [skill for skill in skills if skill.manifest.trigger.kind == "email_pattern"]
    has_imap = any(source.kind == "imap" for source in sources.values())
    problems = [line for it in taggers if it.sets_labels for line in _names(it, has_imap)]
    rules = [placed for skill in taggers for placed in _rules(home, skill)]
    problems += [
        f"{placed.where}: SAI does not read the header '{name}', so this rule would never fire. "
        "`sai mail show --headers` lists those that it reads."
        for placed in rules
        for name in placed.rule.header or ()
        if LEFT_OUT.fullmatch(name)
    ]
    if problems:
        raise Invalid(problems)
    notices = []
    if any(source.kind == "gmail" and source.transport == "mcp" for source in sources.values()):
        notices = [
            f"The rule {placed} needs headers, which Gmail's MCP server leaves out "
            "of mail with attachments."
            for placed in rules
            if placed.rule.list_id or placed.rule.header
        ]
        if len(notices) > MAX_NAMED_RULES:
            notices[MAX_NAMED_RULES:] = [f"So do {len(notices) - MAX_NAMED_RULES:,} more rules."]
    for name, source in sources.items():
        learned = home.db.all("SELECT digest FROM blob_sources WHERE mailbox = ?", (name,))
        if not source.learn and {row["digest"] for row in learned} & {*release.pins.values()}:
            notices.append(
                f"{MAILBOXES}: cases or models made from '{name}' are still in use. "
                f"`sai connect {source.kind} --no-learn` removes them."
            )
    return notices


def _names(skill: Skill, has_imap: bool) -> Iterator[str]:
    """Gmail's reserved names are refused before it is connected too, so that none takes root."""
    path = f"{skill.folder}/{TAXONOMY_FILE}"
    taken: dict[str, str] = {}
    for index, (bucket, label) in enumerate(skill.taxonomy.labels.items()):
        problem = gmail_problem(label) or (has_imap and imap_problem(label))
        if (first := taken.setdefault(fold(label), bucket)) != bucket:
            problem = f"a mailbox takes it for the label of {first}"
        if problem:
            where = parse_yaml(path, skill.release.files.get(path, b"")).where(
                "buckets", index, "label"
            )
            yield f"{where}: the label '{label}' cannot be used: {problem}. Choose another."


def _rules(home: Home, skill: Skill) -> Iterator[PlacedRule]:
    context = skill.context(skill.recording_gate(home), Budget("eval"))
    for spec in skill.manifest.cascade:
        yield from read_rules(spec, context) if spec.kind == "rules" else ()
