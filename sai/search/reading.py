"""A file's bytes as passages that know their page or lines."""

import io
import json
import logging
import re
from dataclasses import replace
from itertools import accumulate
from pathlib import PurePath

from sai.errors import SaiError
from sai.search.passages import JSON, MARKDOWN, TABLE, TEXT, Passage, split
from sai.search.words import storable

LAYOUTS = {
    **dict.fromkeys((".md", ".markdown"), MARKDOWN),
    **dict.fromkeys((".txt", ".text", ".rst", ".log"), TEXT),
    **dict.fromkeys((".csv", ".tsv"), TABLE),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), JSON),
}
SUFFIXES = (*LAYOUTS, ".pdf")
KINDS = ", ".join(SUFFIXES)
MAX_PDF_CONTENT_BYTES = 100_000_000  # of all pages, unpacked; images do not count

_NOT_UTF8 = "is not UTF-8 text. Save it as UTF-8."
_BROKEN_WORD = re.compile(r"(?<=[a-z])[-\xad]\n(?=[a-z])")
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')  # an open string must not be scanned twice


def read_passages(name: str, content: bytes) -> list[Passage]:
    """Raises `SaiError` with the reason if the file holds no text that can be read."""
    path = PurePath(name)
    suffix, title = path.suffix.lower(), path.stem
    if suffix == ".pdf":
        return _pdf_passages(title, content)
    text = read_text(content, "replace" if suffix == ".log" else "strict")  # logs have stray bytes
    layout = LAYOUTS.get(suffix, TEXT)
    if layout is JSON:
        text = re.sub(r"\n[ \t]+", "\n", _JSON_STRING.sub(_unescaped, text))
    return list(split(text, title, layout))


def read_text(content: bytes, errors: str = "strict") -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()
    except UnicodeDecodeError:
        raise SaiError(_NOT_UTF8) from None
    if text.count("\0") * 10 > len(text):
        raise SaiError(_NOT_UTF8)
    return storable(text)


def _unescaped(string: re.Match[str]) -> str:
    """On one line still, so that line numbers stay true."""
    try:
        return f'"{" ".join(json.loads(string[0]).split())}"' if "\\" in string[0] else string[0]
    except ValueError:
        return string[0]


def _pdf_passages(title: str, content: bytes) -> list[Passage]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(io.BytesIO(content))
        streams = (page.get_contents() for page in reader.pages)
        sizes = accumulate(len(it.get_data()) for it in streams if it is not None)
        if any(size > MAX_PDF_CONTENT_BYTES for size in sizes):
            raise SaiError(f"unpacks to over {MAX_PDF_CONTENT_BYTES:,} bytes. Split it.")
        pages = [page.extract_text() for page in reader.pages]
    except SaiError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise SaiError("has a password. Save a copy without one.") from None
    except Exception as error:  # a damaged PDF can fail anywhere in the parser
        raise SaiError(f"cannot be read as PDF ({str(error)[:100]}). Export it again.") from None
    passages = [
        replace(passage, place=f"page {number}")
        for number, text in enumerate(pages, 1)
        for passage in split(_BROKEN_WORD.sub("", storable(text)), title)
    ]
    if not passages:
        raise SaiError("has no text, so it is probably a scan. Run it through OCR first.")
    return passages
