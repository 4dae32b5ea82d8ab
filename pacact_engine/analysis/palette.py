"""Colours that stay apart under colour blindness: Okabe and Ito's, then some of Paul Tol's."""

from itertools import cycle

from pacact_engine.planning.plan import Plan
from pacact_engine.spec.catalog import METHODS

METHOD_COLOURS = {name: method.colour for name, method in METHODS.items() if method.colour}
TRACE_COLOUR = "#0072b2"
OTHER_COLOURS = ("#56b4e9", "#999933", "#aa4499", "#882255", "#44aa99", "#cc6677", "#6699cc")
FAILURE_COLOUR = "#8a8f98"
ALARM_COLOUR = "#d1242f"
HEAT_COLOURS = ("#f3f5f8", "#f6c28b", "#c2491d", "#5c1408")


def variant_colours(plan: Plan) -> dict[str, str]:
    """A method's first variant has the method's colour."""
    unused, others = dict(METHOD_COLOURS), cycle(OTHER_COLOURS)
    methods = {run.variant: run.method for run in plan.runs}
    return {variant: unused.pop(method, "") or next(others) for variant, method in methods.items()}
