"""The manual's pages: reading them from Markdown, listing them, and searching them."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

CONTENT = Path(__file__).parent / "content"
IMAGES = CONTENT / "docs" / "images"
FRONT_PAGE = "readme"
_EXCERPT_CHARACTERS = 220

# The manual is our own text, so unlike a user's Markdown it may hold images and HTML comments.
_PARSER = MarkdownIt("commonmark").enable("table")
_PARSER.add_render_rule("table_open", lambda *_: '<div class="scroll"><table>')
_PARSER.add_render_rule("table_close", lambda *_: "</table></div>")


@dataclass(frozen=True)
class Section:
    """A heading, and the plain text of each paragraph, table row and code block up to the next heading."""

    title: str
    anchor: str
    level: int
    passages: list[str]


@dataclass(frozen=True)
class Page:
    """One Markdown file, with links that lead to the server's own addresses."""

    address: str
    html: Markup
    sections: list[Section]

    @property
    def title(self) -> str:
        """The page's first heading."""
        return self.sections[0].title


@dataclass(frozen=True)
class Match:
    """A section that holds every word of a search."""

    page: Page
    section: Section
    excerpt: str


def _address(name: str) -> str:
    return "/help" if name == FRONT_PAGE else f"/help/{name}"


@cache
def _sources() -> dict[str, str]:
    """Return each page's path from the repository's root, by the name in its address."""
    files = sorted([*CONTENT.glob("*.md"), *(CONTENT / "docs").glob("*.md")])
    return {file.stem.lower(): file.relative_to(CONTENT).as_posix() for file in files}


def _served_at(source: str, link: str) -> str | None:
    """Return where a link in a source file leads on the server, or None for a file that only a checkout has."""
    parts = urlsplit(link)
    if parts.scheme or not parts.path:
        return link
    target = posixpath.normpath(posixpath.join(posixpath.dirname(source), parts.path))
    if target.startswith("docs/images/"):
        return f"/help/{target.removeprefix('docs/')}"
    if target not in _sources().values():
        return None
    address = _address(Path(target).stem.lower())
    return f"{address}#{parts.fragment}" if parts.fragment else address


def _point_at_server(source: str, inline: Token) -> None:
    """Rewrite the links and images of one paragraph or cell. A link that the server cannot follow becomes text."""
    is_dead_link = False
    for token in inline.children or ():
        if token.type == "image":
            token.attrSet("src", _served_at(source, str(token.attrs["src"])) or "")
        elif token.type == "link_open":
            address = _served_at(source, str(token.attrs["href"]))
            is_dead_link = address is None
            token.attrSet("href", address or "")
        if token.type in ("link_open", "link_close"):
            token.hidden = is_dead_link


def _plain(inline: Token) -> str:
    return "".join(" " if token.type == "softbreak" else token.content for token in inline.children or ())


def _name_sections(tokens: list[Token]) -> list[Section]:
    """Give each heading the id that GitHub gives it, so that a link works in both places."""
    sections: list[Section] = []
    uses = Counter[str]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = _plain(tokens[index + 1])
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            anchor = f"{slug}-{uses[slug]}" if uses[slug] else slug
            uses[slug] += 1
            token.attrSet("id", anchor)
            sections.append(Section(title, anchor, int(token.tag[1]), []))
        elif token.type in ("paragraph_open", "tr_open", "fence"):
            sections[-1].passages.append(token.content)
        elif token.type == "inline" and tokens[index - 1].type != "heading_open":
            passages = sections[-1].passages
            passages[-1] = " · ".join(filter(None, [passages[-1], _plain(token)]))
    return sections


def _parse(source: str) -> list[Token]:
    tokens = _PARSER.parse((CONTENT / source).read_text(encoding="utf-8"))
    for token in tokens:
        _point_at_server(source, token)
    return tokens


def names() -> list[str]:
    """Return the name of every page."""
    return list(_sources())


@cache
def page(name: str) -> Page:
    """Return the page of one of the `names`."""
    tokens = _parse(_sources()[name])
    sections = _name_sections(tokens)
    return Page(_address(name), Markup(_PARSER.renderer.render(tokens, _PARSER.options, {})), sections)


@cache
def contents() -> dict[str, str]:
    """Return each page's short title by its address: the links that open the rows of the README's tables."""
    tokens = _parse(_sources()[FRONT_PAGE])
    titles = {_address(FRONT_PAGE): "About pacact"}
    for index, token in enumerate(tokens):
        if token.type == "tr_open":
            cell = tokens[index + 2]
            if cell.children and cell.children[0].type == "link_open":
                titles[str(cell.children[0].attrs["href"])] = _plain(cell)
    return titles


def _excerpt(section: Section, patterns: list[re.Pattern[str]]) -> str:
    """Return the passage that holds most of the words, cut to the stretch around the first of them."""
    passage = max(
        section.passages, key=lambda text: sum(bool(word.search(text)) for word in patterns), default=""
    )
    first = min((hit.start() for word in patterns if (hit := word.search(passage))), default=0)
    start = passage.rfind(" ", 0, max(first - _EXCERPT_CHARACTERS // 2, 0)) + 1
    end = passage.find(" ", start + _EXCERPT_CHARACTERS)
    excerpt = passage[start:] if end < 0 else f"{passage[start:end]} …"
    return f"… {excerpt}" if start else excerpt


def search(query: str) -> list[Match]:
    """Return the sections in which every word of the query starts a word.

    Those with the words in their heading come first, and then the glossary's.
    """
    patterns = [re.compile(rf"(?<![^\W_]){re.escape(word)}", re.IGNORECASE) for word in query.split()]
    if not patterns:
        return []
    matches = []
    for current in map(page, names()):
        for section in current.sections:
            text = " ".join([section.title, *section.passages])
            if all(word.search(text) for word in patterns):
                matches.append(Match(current, section, _excerpt(section, patterns)))

    def relevance(match: Match) -> tuple[int, bool]:
        in_heading = sum(bool(word.search(match.section.title)) for word in patterns)
        return in_heading, match.page.address == _address("glossary")

    return sorted(matches, key=relevance, reverse=True)
