"""What a figure or table must say besides its data: who had faults, and who is not in it."""

from collections import Counter

from pacact_engine.analysis.episodes import faults_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.rows import Row
from pacact_engine.spec.labels import short_label

_MOST_NAMED = 6


def named(names: list[str]) -> str:
    """Return a list in words. Of a long one, the rest is counted."""
    rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    # A sweep's short labels hold commas themselves.
    separator = "; " if any("," in short_label(name) for name in names) else ", "
    return separator.join(names[:_MOST_NAMED]) + rest


def left_out(outputs: Outputs, shown: list[Row]) -> list[str]:
    """Return the variants that have been tested, but have none of the rows that are shown."""
    present = {row["variant"] for row in shown}
    return list(dict.fromkeys(run.variant for run in outputs.tested if run.variant not in present))


def remarks(outputs: Outputs, shown: list[Row]) -> list[str]:
    """Return what a reader of a figure of these rows must be told, which is usually nothing."""
    faults: Counter[str] = Counter()
    for row in shown:
        faults[row["variant"]] += faults_of(row)
    texts = []
    if faulted := [f"{count} of {variant}" for variant, count in faults.items() if count]:
        texts.append(f"faulted episodes: {named(faulted)}")
    if shown and (missing := left_out(outputs, shown)):
        texts.append(f"no such data of {named(missing)}")
    return texts
