"""Changing a YAML file as its owner would: comments, order, indentation and line ends stay."""

import io
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.util import load_yaml_guess_indent


def edit_yaml(content: bytes, change: Callable[[Any], None]) -> bytes:
    """`change` alters the document's top-level mapping in place."""
    typed = content.decode("utf-8-sig")
    text = typed.replace("\r\n", "\n")
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 4096
    document, indent, dash_offset = load_yaml_guess_indent(text, yaml=editor)
    if dash_offset is None:
        editor.indent(mapping=indent or 2, sequence=(indent or 2) + 2, offset=indent or 2)
    else:
        editor.indent(mapping=dash_offset or 2, sequence=indent, offset=dash_offset)
    output = io.StringIO()
    if document is None:  # only comments, which the editor would drop
        output.write(text if text.endswith("\n") or not text else f"{text}\n")
        document = CommentedMap()
    change(document)
    editor.dump(document, output)
    return output.getvalue().replace("\n", "\r\n" if "\r\n" in typed else "\n").encode()
