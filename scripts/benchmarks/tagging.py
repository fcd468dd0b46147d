"""A whole tagging run, audit included: beside a bare reading loop, by rules, and by size."""

import re
import shutil
from collections import Counter
from pathlib import Path

from scripts.benchmarks._tools import Cost, Installation, python_cost, scratch, unpack

REPEATS = 3
BARE_LOOP = """
import email, email.policy, mailbox, sys
box = mailbox.mbox(sys.argv[1])
for key in box.iterkeys():
    message = email.message_from_bytes(box.get_bytes(key), policy=email.policy.default)
    body = message.get_body(("plain", "html"))
    str(message["from"]), str(message["subject"]), body and body.get_content()
"""


def rules_for(mail: bytes, count: int) -> str:
    """Rules for the 40 busiest senders, filled up with rules of every kind that match nothing."""
    senders = Counter(re.findall(rb"(?m)^From: ([\w.-]+@[\w.-]+)$", mail))
    conditions = [f"address: {sender.decode()}" for sender, _ in senders.most_common(40)]
    fillers = (
        "address: desk{}@example.com",
        "domain: host{}.example",
        "subject: order q{}x",
        "body: reference z{}x",
        "list_id: list{}.example",
    )
    conditions += [fillers[n % len(fillers)].format(n) for n in range(count - len(conditions))]
    return "rules:\n" + "".join(f"  - {it}\n    bucket: updates\n" for it in conditions)


def tag(mailbox: Path, rules: str, repeats: int = REPEATS) -> Cost:
    """The best of several first runs."""
    with scratch() as folder:
        sai = Installation(folder)
        (sai.overlay / "skills/email-tagger").mkdir(parents=True)
        (sai.overlay / "skills/email-tagger/rules.yaml").write_text(rules)
        sai.sai("init", "--yes", "--mailbox", mailbox)
        fresh = shutil.copytree(sai.home, folder / "fresh")
        costs = []
        for _ in range(repeats):
            shutil.rmtree(sai.home)
            shutil.copytree(fresh, sai.home)
            costs.append(sai.sai("run", "email-tagger", "--json"))
        return min(costs, key=lambda cost: cost.cpu)


def measure(data: Path) -> dict[str, float]:
    with scratch() as folder:
        mailbox = unpack(data / "mail/farmer-d.mbox.gz", folder)
        mail = mailbox.read_bytes()
        tenfold = folder / "tenfold.mbox"
        with tenfold.open("wb") as file:
            for copy in range(10):
                file.write(mail.replace(b"\nMessage-ID: <", b"\nMessage-ID: <%d." % copy))
        bare = min(python_cost("-c", BARE_LOOP, mailbox).cpu for _ in range(REPEATS))
        few, many = tag(mailbox, rules_for(mail, 50)), tag(mailbox, rules_for(mail, 5000))
        large = tag(tenfold, rules_for(mail, 50), repeats=1)
    return {
        "run_cpu_seconds": few.cpu,
        "bare_loop_cpu_seconds": bare,
        "cpu_against_bare_loop": few.cpu / bare,
        "cpu_5000_rules_against_50": many.cpu / few.cpu,
        "megabytes": few.megabytes,
        "memory_tenfold_mailbox": large.megabytes / few.megabytes,
        "cpu_tenfold_mailbox": large.cpu / few.cpu,
    }
