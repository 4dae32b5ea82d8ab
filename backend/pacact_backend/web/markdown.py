"""Users' Markdown. HTML in it stays text, it loads no images, and its nesting is bounded."""

import re
from collections import Counter
from contextlib import suppress
from urllib.parse import urljoin

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_core import StateCore
from markdown_it.tree import SyntaxTreeNode
from markupsafe import Markup

from pacact_backend.web.schemas import folded

NAME = r"\w(?:[\w.-]{0,38}\w)?"
_MAX_BLOCK_DEPTH = 12
"""A quotation is one level and a list two. The parser itself would drop whatever lies deeper than 20."""


def _paragraph_if_too_deep(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    return state.level >= _MAX_BLOCK_DEPTH and paragraph(state, start_line, end_line, silent)


def _flatten_marks(state: StateCore) -> None:
    """Drop emphasis inside the same emphasis. It looks no different, and could nest until a stack overflows."""
    for token in state.tokens:
        if not token.children:
            continue
        depths = Counter[str]()
        kept = []
        for child in token.children:
            before = depths[child.tag]
            depths[child.tag] += child.nesting
            is_inner_mark = child.nesting != 0 and before > 0 and depths[child.tag] > 0
            if not is_inner_mark:
                kept.append(child)
        token.children = kept


def _complete_links(state: StateCore) -> None:
    base_url = state.env["base_url"]
    if not base_url:
        return
    for token in state.tokens:
        for child in token.children or ():
            if child.type == "link_open":
                with suppress(ValueError):  # What is no address stays as it was written.
                    child.attrSet("href", urljoin(base_url, str(child.attrGet("href"))))


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"])
    parser.disable("image")
    parser.block.ruler.before("table", "too_deep", _paragraph_if_too_deep)
    parser.core.ruler.push("flatten_marks", _flatten_marks)
    parser.core.ruler.push("complete_links", _complete_links)
    return parser


_PARSER = _parser()


def to_html(text: str, base_url: str | None = None) -> Markup:
    """Render the text. With `base_url`, its relative links become whole addresses."""
    return Markup(_PARSER.render(text, {"base_url": base_url}))


def to_tree(text: str, base_url: str | None = None) -> SyntaxTreeNode:
    """Parse the text. With `base_url`, its relative links become whole addresses."""
    return SyntaxTreeNode(_PARSER.parse(text, {"base_url": base_url}))


def mentions(text: str) -> set[str]:
    """The names after an `@`, outside code and mail addresses."""
    words = " ".join(node.content for node in to_tree(text).walk() if node.type == "text")
    return set(re.findall(rf"(?<!\w)@({NAME})", folded(words)))
