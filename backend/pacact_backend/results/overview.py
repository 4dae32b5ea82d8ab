"""The tables of results on an experiment's page, a few variants at a time."""

from collections import Counter
from dataclasses import dataclass

from markupsafe import Markup

from pacact_backend.results.failures import sorted_failures
from pacact_backend.results.service import Loaded
from pacact_backend.web.templates import fill
from pacact_engine.analysis.comparison import compare
from pacact_engine.analysis.episodes import largest_peak_n
from pacact_engine.analysis.figures.catalog import unmeasured
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.statistics import Estimate, rate
from pacact_engine.analysis.tables import catalog
from pacact_engine.planning.plan import Plan

RUNS_PER_PAGE = 32
_OFFLINE_TABLES = ("offline", "offline-joints", "offline-episodes")
_REAL_TABLES = ("trials", "trial-forces", "unpaired")


@dataclass(frozen=True)
class Overview:
    """One page of results, with what the rest of the experiment's page needs to know of all of them."""

    html: Markup
    page: int
    pages: int
    tested_runs: int
    has_results: bool
    views: list[tuple[int, str]]
    """Each training seed and condition that has been tested."""
    unmeasured: list[str]
    """The figures of what the task does not measure."""
    has_real_forces: bool = False


def _variants_by_page(plan: Plan) -> list[list[str]]:
    """A variant's seeds are never split between pages."""
    pages: list[list[str]] = [[]]
    runs_on_page = 0
    for variant, runs in Counter(run.variant for run in plan.runs).items():
        if pages[-1] and runs_on_page + runs > RUNS_PER_PAGE:
            pages.append([])
            runs_on_page = 0
        pages[-1].append(variant)
        runs_on_page += runs
    return pages


def _by_condition(rows: list[Row], protocol: str) -> list[dict[str, tuple[Row, Estimate]]]:
    """Return, for each policy, its row and success rate under each condition."""
    policies: dict[tuple[str, int], dict[str, tuple[Row, Estimate]]] = {}
    for row in rows:
        if row["protocol"] == protocol:
            cells = policies.setdefault((row["variant"], row["seed"]), {})
            cells[row["condition"]] = row, rate(row["successes"], row["episodes"])
    return list(policies.values())


def _tables(loaded: Loaded, variants: list[str]) -> Markup:
    outputs = loaded.outputs
    rows = [row for run in outputs.tested if run.variant in variants for row in outputs.rows_of(run)]
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    protocols = sorted({row["protocol"] for row in rows}, key=lambda name: name != "completion")
    first_tests = [
        row for row in rows if (row["protocol"], row["condition"]) == (protocols[0], conditions[0])
    ]
    html = fill(
        "comparison.html",
        experiment_id=loaded.experiment_id,
        failures=sorted_failures(outputs, first_tests),
        comparisons={protocol: compare(outputs, protocol, variants, conditions[0]) for protocol in protocols},
        conditions=conditions,
        by_condition=_by_condition(rows, protocols[0]) if rows else [],
        has_force=largest_peak_n(rows) is not None,
        post_trained=sum(run.starts_from is not None for run in outputs.plan.runs),
        colours=variant_colours(outputs.plan),
        offline=[catalog.TABLES[name](outputs, None) for name in _OFFLINE_TABLES],
        real=[catalog.TABLES[name](outputs, None) for name in _REAL_TABLES],
        forecasts=catalog.forecasts_of(rows),
    )
    return Markup(html)


def without_tables(loaded: Loaded, reason: str) -> Overview:
    """Return what stands in for the results while the store cannot give their episodes."""
    notice = Markup('<p class="notice error" role="alert">The results cannot be shown just now. {}</p>')
    tested_runs = len(loaded.outputs.tested)
    return Overview(
        notice.format(reason),
        page=1,
        pages=1,
        tested_runs=tested_runs,
        has_results=True,
        views=[],
        unmeasured=[],
    )


def overview(loaded: Loaded, page: int) -> Overview:
    """Return a page of results. It is made again only when another job has finished."""
    outputs = loaded.outputs
    variants = _variants_by_page(outputs.plan)
    page = min(page, len(variants))
    if page not in loaded.overviews:
        views = [
            (run.seed, row["condition"])
            for run in outputs.tested
            for row in outputs.results[run.jobs["evaluate"]]["rows"]
        ]
        loaded.overviews[page] = Overview(
            html=_tables(loaded, variants[page - 1]),
            page=page,
            pages=len(variants),
            tested_runs=len(outputs.tested),
            has_results=bool(outputs.tested or outputs.untested or outputs.trials),
            has_real_forces=outputs.has_real_forces,
            views=list(dict.fromkeys(views)),
            unmeasured=unmeasured(outputs),
        )
    return loaded.overviews[page]
