"""Putting each refusal beside the input that caused it.

A place is the `data-place` of an element of the form: an input's name, or for a row of the sweep or of a
variant's overrides, the rows' prefix and the row's position, as in `methods.2.overrides.0`.
"""

from pacact_backend.experiments import form
from pacact_backend.experiments.form import HEADING, METHODS, MORE, SWEEP, Change, Entries
from pacact_backend.experiments.form_fields import fields_by_path
from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec import catalog

Placed = dict[str, list[str]]
"""Messages, by place."""
WHOLE = "form"
"""The place of a refusal that no single input caused."""


def _within(path: str, outer: str) -> bool:
    return f"{path}.".startswith(f"{outer}.")


def _rows(rows: tuple[Change, ...], prefix: str) -> list[tuple[str, str]]:
    return [(f"{prefix}.{row.path}", f"{prefix}.{i}") for i, row in enumerate(rows) if row.path or row.text]


def _filled_places(entries: Entries) -> list[tuple[str, str]]:
    """Return the path in the spec, and the place, of each input that holds something."""
    places = [(name, name) for name in entries.texts]
    places += _rows(entries.sweep, SWEEP)
    for index, variant in enumerate(entries.variants):
        prefix = f"{METHODS}.{index}"
        places += [(f"{prefix}.{part}",) * 2 for part in ("method", "label", "checkpoint", "server")]
        places += _rows(variant.overrides, f"{prefix}.overrides")
    return places


def _paths_in_more(entries: Entries) -> list[str] | None:
    """Return None if More cannot be read."""
    try:
        return list(form.paths_in(form.from_more(entries)))
    except SpecError:
        return None


def _exact_places(problem: Problem, entries: Entries) -> list[str]:
    """Return the inputs that the problem is about. Beside these, its message needs no field name."""
    if problem.field == METHODS and entries.variants:
        return [METHODS]
    return [place for path, place in _filled_places(entries) if _within(problem.field, path)]


def _wider_place(problem: Problem, entries: Entries) -> str:
    sections = [f"{METHODS}.{index}" for index in range(len(entries.variants))]
    sections += [METHODS, SWEEP, *HEADING, *fields_by_path()]
    return next((section for section in sections if _within(problem.field, section)), WHOLE)


def _sentence(problem: Problem) -> str:
    """Begin with a capital, unless the first word is a name such as `pac-act` or `posttrain.steps`."""
    first = problem.message.split()[0]
    if first.isalpha() and first.islower() and first not in catalog.METHODS:
        return problem.message.replace(first, first.capitalize(), 1)
    return problem.message


def place_problems(error: SpecError, entries: Entries) -> Placed:
    """Return each message under every input that caused it."""
    placed: Placed = {}
    in_more = _paths_in_more(entries)
    for problem in error.problems:
        messages = dict.fromkeys(_exact_places(problem, entries), _sentence(problem))
        if in_more is None and not messages:
            messages[MORE] = _sentence(problem) if problem.field == "spec" else str(problem)
        elif any(_within(problem.field, path) for path in in_more or ()):
            messages[MORE] = str(problem)
        if not messages:
            place = _wider_place(problem, entries)
            messages[place] = _sentence(problem) if place == problem.field else str(problem)
        for place, message in messages.items():
            placed.setdefault(place, []).append(message)
    return placed
