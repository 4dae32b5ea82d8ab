"""The manual's files, and the code blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    language: str
    code: str
    file_name: str | None
    """The name under which the sentence before it says to save it."""


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks_of(page):
    sentence = ""
    for token in tokens_of(page):
        if token.type == "inline":
            sentence = token.content
        elif token.type == "fence":
            named = re.search(r"as\s`([\w.]+)`:$", sentence)
            yield Block(token.info, token.content, named and named[1])
