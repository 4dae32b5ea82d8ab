"""The marked blocks of a page, which name a table and its specs. All else on the page is left alone.

<!-- results: controls contour diamond -->
<!-- end of results -->
"""

import re
from collections.abc import Iterable

from benchmarks.results.studies import Study
from benchmarks.results.tables import TABLES, provenance
from pacact_engine.core.errors import PacactError

_START = re.compile(r"^<!-- results: (?P<table>\S+)(?P<names>.*?) -->$", re.MULTILINE)
_END = "<!-- end of results -->"
_BLOCK = re.compile(rf"(?P<start>{_START.pattern})\n(?P<body>[\s\S]*?)^{_END}$", re.MULTILINE)


def _blocks(text: str) -> list[re.Match[str]]:
    """Return a page's blocks. One without its end would swallow the prose up to the next one's, so it is refused."""
    blocks = list(_BLOCK.finditer(text))
    if len(blocks) != len(_START.findall(text)):
        raise PacactError(f"A block of results has no line {_END}")
    for block in blocks:
        if block["table"] not in TABLES:
            raise PacactError(f"There is no table {block['table']}. There are: {', '.join(TABLES)}")
    return blocks


def spec_names(texts: Iterable[str]) -> list[str]:
    """Return the specs that the blocks of some pages name, in their order."""
    names = [name for text in texts for block in _blocks(text) for name in block["names"].split()]
    return list(dict.fromkeys(names))


def _body(table: str, studies: list[Study]) -> str:
    return "\n\n".join(filter(None, [TABLES[table](studies), provenance(studies)]))


def rewritten(text: str, studies: dict[str, Study]) -> str:
    """Return a page with each block's table made anew."""
    for block in reversed(_blocks(text)):
        body = _body(block["table"], [studies[name] for name in block["names"].split()])
        text = f"{text[: block.start('body')]}\n{body}\n\n{text[block.end('body') :]}"
    return text
