"""The memory of `sai serve` over 10,000 events: Slack messages, commands and page views."""

import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from sai.demo.mail import sample_messages, write_mbox
from scripts.benchmarks._tools import Installation, scratch
from tests.fakes.slack import OWNER, STRANGER, FakeSlack, until

EVENTS = 10_000
WARM = 2_000
ROUND = 50  # events: one command, four pages, and other people's messages
PAGES = ("", "decisions", "review", "audit")


def megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1000


def measure(data: Path | None) -> dict[str, float]:
    with scratch() as folder, FakeSlack() as slack:
        sai = Installation(folder)
        sai.env |= {**slack.environment, "SAI_WEB_TOKEN": (token := "bench" * 8)}
        write_mbox(folder / "in.mbox", (raw for _, raw in sample_messages(200)))
        sai.sai("init", "--yes", "--mailbox", folder / "in.mbox")
        sai.sai("run", "email-tagger")
        sai.sai("connect", "slack", "--owner", OWNER, "--yes")
        command = [sys.executable, "-m", "sai", "serve", "--port", "0"]
        with subprocess.Popen(command, env=sai.env, stdout=subprocess.DEVNULL) as serving:
            try:
                until(lambda: slack.sockets and (sai.home / "web.address").exists())
                address = (sai.home / "web.address").read_text().strip()
                sizes = {}
                for sent in range(ROUND, EVENTS + 1, ROUND):
                    _one_round(slack, address, token)
                    sizes[sent] = megabytes(serving.pid)
            finally:
                serving.terminate()
    return {
        f"megabytes_after_{WARM}": sizes[WARM],
        f"megabytes_after_{EVENTS}": sizes[EVENTS],
        "growth": sizes[EVENTS] / sizes[WARM],
    }


def _one_round(slack: FakeSlack, address: str, token: str) -> None:
    for _ in range(ROUND - len(PAGES) - 1):
        slack.write("Synthetic chatter", STRANGER)
    asked = slack.write("status")
    for page in PAGES:
        request = urllib.request.Request(f"{address}/{page}")
        request.add_header("Authorization", f"Bearer {token}")
        urllib.request.urlopen(request).close()
    until(lambda: any(post.get("thread_ts") == asked["ts"] for post in slack.posts))
    slack.messages.clear()  # or the fake would slow down
    time.sleep(0.3)  # stays under the page's rate limit
