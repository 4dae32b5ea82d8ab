"""Colours that stay apart under colour blindness: Okabe and Ito's, then some of Paul Tol's.

A larger sweep gets further colours, each as far as it can be from all before it.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.planning.plan import Plan
from pacact_engine.spec.catalog import METHODS

METHOD_COLOURS = {name: method.colour for name, method in METHODS.items() if method.colour}
TRACE_COLOUR = "#0072b2"
OTHER_COLOURS = ("#56b4e9", "#999933", "#aa4499", "#882255", "#44aa99", "#cc6677", "#6699cc")
FAILURE_COLOUR = "#8a8f98"
ALARM_COLOUR = "#d1242f"
HEAT_COLOURS = ("#f3f5f8", "#f6c28b", "#c2491d", "#5c1408")


def _oklab(colours: list[str]) -> Array:
    """Return colours as (colours, 3) in Björn Ottosson's Oklab, where distance follows what the eye sees."""
    srgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.cbrt(linear @ np.transpose(to_cones)) @ np.transpose(to_lab)


def further_colours(taken: list[str]) -> Iterator[str]:
    """Yield colours that are not among `taken`, without end. They show on a light page and on a dark one."""
    yield from (colour for colour in OTHER_COLOURS if colour not in taken)
    candidates = ["#" + bytes(levels).hex() for levels in product(range(0, 256, 15), repeat=3)]
    places = _oklab(candidates)
    is_usable = (places[:, 0] > 0.45) & (places[:, 0] < 0.8) & (np.hypot(*places[:, 1:].T) < 0.2)
    used = _oklab([*taken, *OTHER_COLOURS, FAILURE_COLOUR, ALARM_COLOUR])
    distances = np.where(is_usable, np.linalg.norm(places[:, None] - used, axis=2).min(axis=1), -1)
    while True:
        farthest = int(distances.argmax())
        yield candidates[farthest]
        distances = np.minimum(distances, np.linalg.norm(places - places[farthest], axis=1))


def other_shade(colour: str) -> str:
    """Return a darker shade of a light colour, and a lighter one of a dark colour."""
    levels = np.array(list(bytes.fromhex(colour[1:])))
    is_light = _oklab([colour])[0, 0] > 0.62
    shade = 0.6 * levels if is_light else 255 - 0.55 * (255 - levels)
    return "#" + bytes(shade.round().astype(np.uint8)).hex()


def variant_colours(plan: Plan) -> dict[str, str]:
    """Give each variant a colour of its own. A method's first variant has the method's colour."""
    methods = {run.variant: run.method for run in plan.runs}
    firsts: dict[str, str] = {}
    for variant, method in methods.items():
        if method in METHOD_COLOURS:
            firsts.setdefault(METHOD_COLOURS[method], variant)
    colours = {variant: colour for colour, variant in firsts.items()}
    others = further_colours(list(firsts))
    return {variant: colours.get(variant) or next(others) for variant in methods}
