"""Measuring and wrapping the text of a printed figure. All lengths are in points."""

import re
from dataclasses import dataclass
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

from pacact_engine.analysis.figures.fonts import FAMILIES

LINE_SPACING = 1.2
_SLACK = 1.02
"""A renderer may round each glyph's width up."""
_UNIT_FONT = FontProperties(family=FAMILIES, size=1)
_BREAKS = (re.compile("(?<=:) "), re.compile(r"(?<!=) (?!=)"), re.compile(" "))
"""A line breaks best after a colon. It breaks beside the sign of `β1 = 0.3` only if it must."""


@lru_cache(maxsize=8192)
def _width_em(word: str) -> float:
    return TextToPath().get_text_width_height_descent(word, _UNIT_FONT, ismath=False)[0] if word else 0.0


@dataclass(frozen=True)
class Type:
    """The figures' font at one size."""

    size: float

    @property
    def line(self) -> float:
        """The height that a line is given."""
        return 1.25 * self.size

    def width(self, text: str) -> float:
        """Return the width of the text's longest line."""
        space_em = _width_em("n n") - _width_em("nn")
        lines_em = (
            sum(map(_width_em, line.split(" "))) + space_em * line.count(" ") for line in text.split("\n")
        )
        return _SLACK * self.size * max(lines_em)

    def height(self, text: str) -> float:
        """Return the height of all its lines. An empty text has none."""
        return self.line * (text.count("\n") + 1) if text else 0.0

    def widest_word(self, text: str) -> float:
        """Return the least width at which no word is broken."""
        return max(map(self.width, text.split(" ")))

    def _pieces(self, text: str, width: float, level: int = 0) -> list[str]:
        """Split a text at as few kinds of places as it takes for each piece to fit a line."""
        if level < len(_BREAKS):
            pieces: list[str] = []
            for part in _BREAKS[level].split(text):
                pieces += [part] if self.width(part) <= width else self._pieces(part, width, level + 1)
            return pieces
        pieces = [""]
        for character in text:
            if pieces[-1] and self.width(pieces[-1] + character) > width:
                pieces.append("")
            pieces[-1] += character
        return pieces

    def wrap(self, text: str, width: float, most_lines: int = 12) -> str:
        """Break a text into lines no wider than `width`. What `most_lines` cannot hold gives way to an ellipsis."""
        lines: list[str] = []
        for piece in self._pieces(text, width):
            if lines and self.width(f"{lines[-1]} {piece}") <= width:
                lines[-1] += f" {piece}"
            else:
                lines.append(piece)
        if len(lines) > most_lines:
            lines[most_lines - 1 :] = [lines[most_lines - 1][:-3] + "…"]
        return "\n".join(lines)
