"""Made-up outputs of the templates, and what is wrong with a figure once it is drawn."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from pacact_engine.analysis.figures.printing import composed
from pacact_engine.analysis.outputs import Curve
from pacact_engine.spec.catalog import ALGORITHMS, POLICIES, REWARDS
from pacact_engine.spec.templates import TEMPLATES
from tests import made_up

SIZES_IN = {"one-column": (3.4, 8.5), "two-column": (7, 8.5), "slide": (13.333, 7.5)}
_OUTCOMES = {"success": 100, "steps": 600, "peak_force_n": 900}


def _curves(plan, job_id):
    """Every metric that the job's stage logs, at magnitudes from 1e-6 to hundreds."""
    job = plan.jobs[job_id]
    tops = {f"{kind}/{name}": top for kind in ("training", "validation") for name, top in _OUTCOMES.items()}
    declarer = POLICIES.get(job.policy) if job.stage == "pretrain" else ALGORITHMS.get(job.algorithm)
    tops |= {
        curve.metric: 10.0 ** (2 - 2 * (i % 5)) for i, curve in enumerate(getattr(declarer, "curves", ()))
    }
    if job.stage == "pretrain":
        tops |= {"imitation/l1": 0.8, "validation/l1": 0.9}
    if job.stage == "posttrain":
        tops |= {f"reward/{name}": -0.003 * 7**i for i, name in enumerate(REWARDS)}
    steps = np.linspace(0, 1500 if job.stage == "pretrain" else 400_000, 6)
    rng = np.random.default_rng(int(job_id[:8], 16))
    return {name: Curve(steps, top * np.sort(rng.random(6))) for name, top in tops.items()}


def study(folder, **spec):
    """Its variants run from no success to all, and peak as high as 900 N, where 30 N and 60 N lie close."""
    order = {}

    def outcome(run):
        index = order.setdefault(run.variant, len(order))
        successes = (0, 10, 0, 7, 4)[index % 5]
        return {"successes": successes, "steps": 8 + index + run.seed % 7, "peak_n": (20, 900, 45)[index % 3]}

    outputs = made_up.outputs(folder, outcome, **spec)
    return replace(outputs, curves=lambda job_id: _curves(outputs.plan, job_id))


def of_template(folder, name, task="contour"):
    return study(folder, **TEMPLATES[name].spec | {"task": task})


def drawn_texts(figure, size):
    """The size in inches, and each text that matplotlib really draws, with its size and its box in points."""
    with composed(figure, size) as canvas:
        renderer = FigureCanvasAgg(canvas).get_renderer()
        texts = {}
        renderer.draw_text = lambda *_, **__: None
        for text in canvas.findobj(Text):

            def draw(renderer, text=text):
                if text.get_visible() and text.get_text().strip():
                    box = text.get_window_extent(renderer).get_points() * 72 / canvas.dpi
                    texts[text] = text.get_text(), text.get_fontsize(), box

            text.draw = draw
        canvas.draw(renderer)
        return canvas.get_size_inches(), list(texts.values())


def faults(figure, size, whole=True):
    """With `whole`, leaving out a panel, a legend's entry, or part of a label is a fault too."""
    inches, texts = drawn_texts(figure, size)
    width_in, most_height_in = SIZES_IN[size]
    found = []
    if abs(inches[0] - width_in) > 0.01 or inches[1] > most_height_in + 0.01:
        found.append(f"it measures {inches} in")
    for words, font_pt, box in texts:
        if font_pt < 7:
            found.append(f"{words!r} has {font_pt} pt")
        if box.min() < 0 or (box[1] > 72 * inches).any():
            found.append(f"{words!r} leaves the figure")
    for (first, _, a), (second, _, b) in combinations(texts, 2):
        if (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]) > 0.1).all():
            found.append(f"{first!r} overlaps {second!r}")
    if whole:
        written = {words.replace("\n", " ") for words, _, _ in texts}
        found += [f"{words!r} is missing or broken" for words in _wanted(figure) - written]
    return found


def _wanted(figure):
    wanted = {figure.title}
    for panel in figure.panels:
        wanted |= {panel.title, panel.x.label, panel.y.label, *(guide.label for guide in panel.guides)}
        wanted |= {name for _, name in (*panel.x.ticks, *panel.y.ticks)}
        wanted |= {series.label for series in panel.series if not series.kind}
    return wanted - {""}
