"""The fonts of every export: matplotlib's DejaVu Sans, and bundled ones for Chinese, Japanese, Korean and emoji."""

import base64
import io
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib import font_manager

FOLDERS = (Path(matplotlib.get_data_path(), "fonts/ttf"), Path(__file__).parent.parent / "fonts")
_FILES = {
    "DejaVu Sans": FOLDERS[0] / "DejaVuSans.ttf",
    "WenQuanYi Micro Hei": FOLDERS[1] / "wqy-microhei.ttf",
    "Noto Emoji": FOLDERS[1] / "NotoEmoji-Regular.ttf",
}
FAMILIES = list(_FILES)

for _family in FAMILIES[1:]:
    font_manager.fontManager.addfont(_FILES[_family])


def font_faces(text: str) -> str:
    """CSS that embeds just the glyphs of `text`."""
    wanted, rules = set(map(ord, text)), []
    for family, path in _FILES.items():
        if found := wanted & set(font_manager.get_font(path).get_charmap()):
            wanted -= found
            cutter = subset.Subsetter(subset.Options(hinting=False, layout_features=[]))
            cutter.options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF", "kern"]
            cutter.populate(unicodes=found)
            with TTFont(path, recalcTimestamp=False) as font:
                cutter.subset(font)
                font.save(file := io.BytesIO())
            data = base64.b64encode(file.getvalue()).decode()
            rules.append(f"@font-face {{ font-family: '{family}'; src: url(data:font/ttf;base64,{data}); }}")
    return "\n".join(rules)
