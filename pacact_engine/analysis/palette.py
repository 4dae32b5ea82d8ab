"""Colours that stay apart under colour blindness: Okabe and Ito's, then some of Paul Tol's."""

from itertools import cycle

from pacact_engine.spec.plan import Plan

METHOD_COLOURS = {"act": "#e69f00", "pac-act": "#0072b2"}
OTHER_COLOURS = ("#cc79a7", "#56b4e9", "#d55e00", "#999933", "#aa4499", "#44aa99", "#882255", "#6699cc")
FAILURE_COLOUR = "#8a8f98"


def variant_colours(plan: Plan) -> dict[str, str]:
    """A method's first variant has the method's colour."""
    unused, others = dict(METHOD_COLOURS), cycle(OTHER_COLOURS)
    methods = {run.variant: run.method for run in plan.runs}
    return {variant: unused.pop(method, "") or next(others) for variant, method in methods.items()}
