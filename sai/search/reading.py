"""A file's bytes as passages that know their page or lines."""

import io
import json
import logging
import re
from dataclasses import replace
from pathlib import PurePath

from sai.errors import SaiError
from sai.search.passages import Passage, split
from sai.search.words import storable

MARKDOWN = (".md", ".markdown")
JSON = (".json", ".jsonl")
SUFFIXES = (*MARKDOWN, *JSON, ".txt", ".text", ".csv", ".tsv", ".log", ".pdf")

_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')  # an open string must not be scanned twice


def read_passages(name: str, content: bytes) -> list[Passage]:
    """Raises `SaiError` with the reason if the file holds no text that can be read."""
    path = PurePath(name)
    suffix, title = path.suffix.lower(), path.stem
    if suffix == ".pdf":
        return _pdf_passages(title, content)
    # Programs write stray bytes into logs; in any other file one means another encoding.
    errors = "replace" if suffix == ".log" else "strict"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()
    except UnicodeDecodeError:
        raise SaiError("is not UTF-8 text. Save it as UTF-8.") from None
    if text.count("\0") * 10 > len(text):
        raise SaiError("is binary or UTF-16, not UTF-8 text. Save it as UTF-8.")
    if suffix in JSON:
        text = _JSON_STRING.sub(_unescaped, text)
    return list(split(storable(text), title, markdown=suffix in MARKDOWN))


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
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(content)).pages]
    except pypdf.errors.FileNotDecryptedError:
        raise SaiError("has a password. Save a copy without one.") from None
    except Exception as error:  # a damaged PDF can fail anywhere in the parser
        raise SaiError(f"cannot be read as PDF ({str(error)[:100]}). Export it again.") from None
    passages = [
        replace(passage, place=f"page {number}")
        for number, text in enumerate(pages, 1)
        for passage in split(storable(text), title)
    ]
    if not passages:
        raise SaiError("has no text, so it is probably a scan. Run it through OCR first.")
    return passages
