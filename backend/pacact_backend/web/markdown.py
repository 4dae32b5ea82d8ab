"""Users' Markdown. HTML in it stays text, and it loads no images."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from markupsafe import Markup

from pacact_backend.web.schemas import folded

_PARSER = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
NAME = r"\w(?:[\w.-]{0,38}\w)?"


def to_html(text: str) -> Markup:
    return Markup(_PARSER.render(text))


def to_tree(text: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_PARSER.parse(text))


def mentions(text: str) -> set[str]:
    """The names after an `@`, outside code and mail addresses."""
    words = " ".join(node.content for node in to_tree(text).walk() if node.type == "text")
    return set(re.findall(rf"(?<!\w)@({NAME})", folded(words)))
