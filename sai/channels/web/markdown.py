"""A model's Markdown as HTML that runs nothing and loads nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

MAX_HIGHLIGHTED_CHARACTERS = 20_000


def render_markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Nothing relative: a link must not lead into SAI's own pages."""
        return re.match(r"https?://|mailto:", url, re.IGNORECASE) is not None


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, *_: Any, **__: Any) -> str:
        return str(escape(f"[image: {tokens[idx].content or 'not loaded'}]"))

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        address = tokens[idx].attrs["href"]
        tag = Markup('<a href="{0}" title="{0}" target="_blank" rel="noopener noreferrer">')
        return str(tag.format(address))

    def td_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """Alignment as a class, since the content security policy allows no inline style."""
        side = str(tokens[idx].attrs.get("style", "left")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">'

    th_open = td_open


def _highlighted(code: str, language: str, _: str) -> str:
    """Empty leaves the escaping to the parser."""
    if len(code) <= MAX_HIGHLIGHTED_CHARACTERS:
        with suppress(ClassNotFound):
            return str(highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
    return ""


_MARKDOWN = _Markdown(
    "js-default", {"breaks": True, "highlight": _highlighted}, renderer_cls=_Renderer
)
