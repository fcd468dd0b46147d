"""Synthetic mail in the six starter buckets. The same seed gives the same bytes."""

import base64
import quopri
import random
import re
from collections.abc import Iterable, Iterator
from email.header import Header
from email.utils import formatdate
from html import escape
from pathlib import Path

from sai.demo.mail_texts import FILLERS, SHARED_SENDERS, SMALL_TALK, VOICES

OWNER = "owner@example.com"
START_TIME = 1_767_600_000.0
SECONDS_APART = 1_800


def sample_messages(
    count: int, seed: int = 0, start_time: float = START_TIME, labelled: bool = False
) -> Iterator[tuple[str, bytes]]:
    """Each message with its bucket id, oldest first.

    `labelled` writes the bucket's label into X-Gmail-Labels, as if the owner had filed it.
    """
    rng = random.Random(seed)
    weights = [voice.weight for voice in VOICES.values()]
    latest: dict[str, tuple[str, str, str]] = {}
    for number in range(count):
        bucket = rng.choices(list(VOICES), weights)[0]
        voice, id = VOICES[bucket], f"<sample-{seed}-{number}@synthetic.example>"
        headers = {"Message-ID": id, "X-SAI-Synthetic": "yes"}
        if labelled:
            headers["X-Gmail-Labels"] = f"Archived,Opened,L1/{bucket.title()}"
        if voice.conversational and bucket in latest and rng.random() < 0.2:
            sender, subject, root = latest[bucket]
            subject = f"Re: {subject}"
            headers |= {"In-Reply-To": root, "References": root}
        else:
            sender = _sender(rng, bucket)
            subject = _fill(rng, rng.choice(VOICES[_mostly(rng, bucket, 0.9)].subjects))
            latest[bucket] = sender, subject, id
        role, domain = sender.split("@")
        headers |= {
            "Authentication-Results": f"mx.example.com; dmarc=pass header.from={domain}",
            "Date": formatdate(start_time + (number + rng.random()) * SECONDS_APART, usegmt=True),
            "From": f"{role.title()} <{sender}>",
            "To": OWNER,
            "Subject": subject if subject.isascii() else Header(subject, "utf-8").encode(),
        }
        if bucket == "newsletters" and rng.random() < 0.85:
            headers["List-Id"] = f"<{role}.{domain}>"
            headers["List-Unsubscribe"] = f"<https://{domain}/unsubscribe>"
        head = "".join(f"{name}: {value}\n" for name, value in headers.items())
        yield bucket, f"{head}MIME-Version: 1.0\n".encode() + _body(rng, bucket)


def write_mbox(path: Path, raws: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        for raw in raws:
            escaped = re.sub(rb"(?m)^(>*From )", rb">\1", raw).rstrip(b"\n")
            file.write(b"From sample@synthetic.example Thu Jan  1 00:00:00 2026\n%b\n\n" % escaped)


def _sender(rng: random.Random, bucket: str) -> str:
    senders, draw = VOICES[bucket].senders, rng.random()
    if draw < 0.08:
        return rng.choice(SHARED_SENDERS)
    if draw < 0.2:  # A stranger, who may never write again.
        return f"{rng.choice(('info', 'contact', 'mail'))}@site{rng.randrange(1000)}.example"
    return rng.choices(senders, [1 / rank for rank in range(1, len(senders) + 1)])[0]


def _mostly(rng: random.Random, bucket: str, share: float) -> str:
    """Real mail strays into other buckets' wording, which is what makes learning hard."""
    return bucket if rng.random() < share else rng.choice(list(VOICES))


def _fill(rng: random.Random, template: str) -> str:
    return template.format(
        number=rng.randrange(1_000, 99_999),
        amount=f"{rng.choice('$€£')}{rng.randrange(5, 900)}.{rng.randrange(100):02}",
        **{name: rng.choice(choices) for name, choices in FILLERS.items()},
    )


def _body(rng: random.Random, bucket: str) -> bytes:
    drawn = [
        rng.choice(VOICES[_mostly(rng, bucket, 0.8)].sentences) for _ in range(rng.randint(2, 5))
    ]
    sentences = [_fill(rng, line) for line in dict.fromkeys([*drawn, rng.choice(SMALL_TALK)])]
    plain = _part(rng, "plain", "\n".join(sentences))
    if rng.random() >= VOICES[bucket].html_share:
        return plain
    paragraphs = "\n".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    html = _part(
        rng,
        "html",
        "<html><head><style>p { margin: 1em }</style></head><body>\n"
        f'<div style="display:none">Preview text</div>\n{paragraphs}\n</body></html>',
    )
    if rng.random() < 0.5:
        return html
    return (
        b'Content-Type: multipart/alternative; boundary="=_part"\n\n'
        b"--=_part\n%b\n--=_part\n%b\n--=_part--\n" % (plain, html)
    )


def _part(rng: random.Random, subtype: str, text: str) -> bytes:
    fits = text.encode("cp1252", "ignore").decode("cp1252") == text
    charset = "windows-1252" if fits and rng.random() < 0.2 else "utf-8"
    content = f"{text}\n".encode(charset)
    encoding = rng.choice(("8bit", "8bit", "quoted-printable", "base64"))
    if encoding != "8bit":
        content = (base64.encodebytes if encoding == "base64" else quopri.encodestring)(content)
    head = f"Content-Type: text/{subtype}; charset={charset}\nContent-Transfer-Encoding: {encoding}"
    return f"{head}\n\n".encode() + content
