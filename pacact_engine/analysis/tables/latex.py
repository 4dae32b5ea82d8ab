"""A table as LaTeX that fits the 7 inches of a two-column page. All lengths are in points.

Columns that would be too wide wrap. A table with too many columns or rows for one page continues in further ones.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from pacact_engine.analysis.tables.description import Table

_TEXT_WIDTH = 7 * 72.27
_COLUMN_GAP = 6
_EM = 8.5
"""Of Computer Modern at 8 pt, which is wider than Times."""
_MOST_LINES = 48
_WIDEST_WORD = 110
_SENTENCE_LENGTH = 60
_TIE = "\N{NO-BREAK SPACE}"
_TIED_SPACE = re.compile(r" (?=[=×] |to [−+]?\d|N\b)|(?<= [=×]) |(?<=\d to) ")
"""Those inside `c = 8`, `3 × 50`, `1.5 to 2.5` and `60 N`."""
_EMOJI = re.compile(r"[\U0001F000-\U0001FAFF\u2600-\u27BF\u2B00-\u2BFF]")
_EMOJI_JOINERS = re.compile(r"[\u200D\uFE0F]")
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {_greek_letter(name): f"$\\{name}$" for name in _GREEK.split()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        _TIE: "~",
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "→": r"$\rightarrow$",
    }
)
_WIDTHS_EM = (
    dict.fromkeys("fijlrt.,:;!'()[]|- " + _TIE, 0.36)
    | dict.fromkeys("0123456789acegosz", 0.5)
    | dict.fromkeys("bdhknpquvxy_/$*", 0.56)
    | dict.fromkeys("ABCDEFGHIJKLNOPQRSTUVXYZw=+−×<>&", 0.79)
)
"""Rounded up from the font's. Any other character counts as 1.05."""


def _width(text: str) -> float:
    return _EM * sum(_WIDTHS_EM.get(character, 1.05) for character in text)


def _is_long(word: str) -> bool:
    return _width(word) > _WIDEST_WORD


def _without_emoji(text: str) -> str:
    """Return text with each emoji's name in its place, since TeX's usual fonts have none."""
    named = _EMOJI.sub(lambda match: f"({unicodedata.name(match[0], 'emoji').lower()})", text)
    return _EMOJI_JOINERS.sub("", named)


def _escaped(text: str) -> str:
    """Return text as LaTeX. A line may break inside a very long word."""
    words = []
    for word in text.split(" "):
        pieces = [word[at : at + 4] for at in range(0, len(word), 4)] if _is_long(word) else [word]
        words.append(r"\allowbreak{}".join(piece.translate(_ESCAPES) for piece in pieces))
    return " ".join(words)


@dataclass(frozen=True)
class _Column:
    cells: list[str]
    """The title, and then the rows."""
    is_text: bool

    @property
    def least(self) -> float:
        """The width at which no word is broken, but for very long ones."""
        words = (word for cell in self.cells for word in cell.split(" "))
        return max(_WIDEST_WORD / 2 if _is_long(word) else _width(word) for word in words) + 1

    @property
    def most(self) -> float:
        """The width at which no cell needs a second line."""
        return max(self.least, *(_width(cell) + 1 for cell in self.cells))

    @property
    def best(self) -> float:
        """The width at which only the title may need more lines."""
        return max(self.least, *(_width(cell) + 1 for cell in self.cells[1:]), 0)


def _room(columns: int) -> float:
    return _TEXT_WIDTH - _COLUMN_GAP * (columns - 1) - 1


def _side_by_side(columns: list[_Column], repeated: int) -> list[list[_Column]]:
    """Return the columns in groups that each fit the page. Every group starts with the `repeated` first ones."""
    groups = [columns[:repeated]]
    for column in columns[repeated:]:
        wider = [*groups[-1], column]
        if sum(member.least for member in wider) > _room(len(wider)):
            groups.append(columns[:repeated])
        groups[-1].append(column)
    return groups


def _widths(columns: list[_Column]) -> list[float]:
    """Give each column its least, and then share the rest: first to the rows, and then to the titles."""
    widths = [column.least for column in columns]
    for wanted in ([column.best for column in columns], [column.most for column in columns]):
        # A column that lacks little is served first, so that as few as possible wrap.
        lacks = sorted(
            (goal - width, index) for index, (goal, width) in enumerate(zip(wanted, widths, strict=True))
        )
        for served, (lack, index) in enumerate(lacks):
            spare = _room(len(columns)) - sum(widths)
            widths[index] += min(lack, spare / (len(lacks) - served))
    return widths


def _tabulars(columns: list[_Column], sentences: list[str]) -> Iterator[list[str]]:
    """Yield the lines of a `tabular` for each page that the rows take. A row's sentence goes under it."""
    widths = _widths(columns)
    wraps = [width < column.most - 0.01 for column, width in zip(columns, widths, strict=True)]
    formats = []
    for column, width, wrap in zip(columns, widths, wraps, strict=True):
        unwrapped = "l" if column.is_text else "r"
        formats.append(f"p{{{width:.1f}pt}}" if wrap else unwrapped)

    def row(index: int) -> str:
        cells = []
        for column, wrap in zip(columns, wraps, strict=True):
            text = _escaped(column.cells[index])
            alignment = r"\raggedright" if column.is_text else r"\raggedleft"
            cells.append(f"{alignment} {text}" if wrap else text)
        return " & ".join(cells) + r" \tabularnewline"

    # The sentences span the page, so the columns are spread over it too.
    environment, spread = ("tabular*", r"{\linewidth}") if sentences else ("tabular", "")
    start = r"@{\extracolsep{\fill}}" if sentences else "@{}"
    head = [
        rf"\begin{{{environment}}}{spread}{{{start}{''.join(formats)}@{{}}}}",
        r"\toprule",
        row(0),
        r"\midrule",
    ]
    foot = [r"\bottomrule", rf"\end{{{environment}}}"]
    is_spaced = bool(sentences) or any(
        width < column.best - 0.01 for column, width in zip(columns, widths, strict=True)
    )
    body: list[str] = []
    used = 0.0
    for index in range(1, len(columns[0].cells)):
        lines = [row(index)]
        height: float = max(
            math.ceil(1.15 * _width(column.cells[index]) / width) if wrap else 1
            for column, width, wrap in zip(columns, widths, wraps, strict=True)
        )
        if sentences:
            sentence = sentences[index - 1]
            spanning = rf"\multicolumn{{{len(columns)}}}{{@{{}}p{{\linewidth}}@{{}}}}"
            lines.append(rf"{spanning}{{\raggedright {_escaped(sentence)}}} \tabularnewline")
            height += math.ceil(_width(sentence) / _TEXT_WIDTH)
        if is_spaced:
            lines.append(r"\addlinespace[3pt]")
            height += 0.35
        if body and used + height > _MOST_LINES:
            yield [*head, *body, *foot]
            body, used = [], 0
        body += lines
        used += height
    yield [*head, *body, *foot]


def latex(table: Table) -> bytes:
    """Return one `table*`, or several if a page cannot hold it. It needs only booktabs."""
    texts = [list(map(_without_emoji, row)) for row in table.texts]
    columns = [
        _Column(
            [_TIED_SPACE.sub(_TIE, cell) for cell in (title, *(row[index] for row in texts))],
            any(isinstance(row[index], str) for row in table.rows),
        )
        for index, title in enumerate(table.titles)
    ]
    sentences: list[str] = []
    if len(columns) > 3 and any(len(row[-1]) > _SENTENCE_LENGTH for row in texts):
        sentences = columns.pop().cells[1:]
    naming = sum(title in ("Variant", "Task", "Condition", "Seed") for title in table.titles)
    groups = _side_by_side(columns, max(1, naming))
    tabulars = [
        lines for group in groups for lines in _tabulars(group, sentences if group is groups[-1] else [])
    ]

    lines = [r"% Needs \usepackage{booktabs}. For text outside Latin scripts, use LuaLaTeX or XeLaTeX."]
    for number, tabular in enumerate(tabulars):
        caption = f"{table.title}, continued." if number else f"{table.title}. {table.note}".strip()
        lines += [
            r"\begin{table*}\centering",
            rf"\caption{{{_escaped(_without_emoji(caption))}}}",
            rf"\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2:g}pt}}",
            *tabular,
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""]).encode()
