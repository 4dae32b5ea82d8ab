"""The tables of the results page and the README, as Markdown. Episodes are never added up over training seeds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from benchmarks.results.studies import Study, Tested
from pacact_engine.analysis.episodes import count_over, largest_peak_n
from pacact_engine.analysis.resources import true_state_text
from pacact_engine.analysis.rows import Row
from pacact_engine.analysis.statistics import rate_over_seeds
from pacact_engine.analysis.tables.description import Column, Table
from pacact_engine.analysis.tables.export import export
from pacact_engine.analysis.validations import PAPER_BUDGET_STEPS, Validations, validations_of
from pacact_engine.core.errors import PacactError
from pacact_engine.spec.tasks import TASKS

_NONE = "–"
_CONTROLS = ("act-long", "act-fast")
_TEACHERS_STAGE = "dagger"
_PAPERS_METHOD = "pac-act"
_OUR_METHODS = ("pac-act-plus", "residual")


def _markdown(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells: list[Any] = [list(row) for row in rows]
    table = Table("", [Column(title) for title in titles], cells)
    return export(table, "md").decode().strip() if cells else ""


def _mean(values: Iterable[float | None], form: str = ".1f") -> str:
    known = [value for value in values if value is not None]
    return format(fmean(known), form) if known else _NONE


def _peak(rows: list[Row], form: str = ",.1f") -> str:
    peak_n = largest_peak_n(rows)
    return _NONE if peak_n is None else format(peak_n, form)


def _percent(row: Row) -> float:
    return 100 * row["successes"] / row["episodes"]


def _rows(tests: list[Tested], protocol: str = "completion", condition: str | None = None) -> list[Row]:
    return [row for tested in tests if (row := tested.row(protocol, condition))]


def _variants(
    studies: list[Study], protocol: str = "completion"
) -> Iterator[tuple[Study, list[Tested], list[Row]]]:
    """Yield each variant's tests, and their rows under a protocol in the first condition."""
    for study in studies:
        for tests in study.variants.values():
            if rows := _rows(tests, protocol):
                yield study, tests, rows


def _by_seed(study: Study, percents: dict[int, float | None]) -> str:
    values = [percents.get(seed) for seed in study.seeds]
    return ", ".join(_NONE if value is None else f"{value:.0f}" for value in values)


def _success(rows: list[Row]) -> str:
    """Return the mean over the seeds, with its 95% interval."""
    if len({row["episodes"] for row in rows}) > 1:
        raise PacactError(f"The seeds of {rows[0]['variant']} were tested on different numbers of episodes.")
    estimate = rate_over_seeds([row["successes"] for row in rows], rows[0]["episodes"])
    interval = "" if estimate.low is None else f" ({estimate.low:.0f}–{estimate.high:.0f})"
    return f"{estimate.value:.1f}{interval}"


def controls(studies: list[Study]) -> str:
    """Return what each variant used and what it achieved, as means over its seeds. The peak is the largest."""
    titles = (
        *(
            "Spec",
            "Variant",
            "Demos",
            "Environment steps",
            "Teacher steps",
            "True state seen by",
            "Compute, s",
        ),
        *("Success by seed, %", "Mean success, %", "Mean steps", "Largest peak, N", "Mean in contact, N"),
    )
    lines = [
        [
            study.name,
            rows[0]["label"],
            _mean((row["demonstrations"] for row in rows), ",.0f"),
            _mean((row["environment_steps"] for row in rows), ",.0f"),
            _mean((row["teacher_steps"] for row in rows), ",.0f"),
            true_state_text(rows[0]["true_state_seen_by"]) or _NONE,
            _mean((row["compute_s"] for row in rows), ",.0f"),
            _by_seed(study, {row["seed"]: _percent(row) for row in rows}),
            _success(rows),
            _mean(row["mean_steps"] for row in rows),
            _peak(rows),
            _mean(row["mean_contact_force_n"] for row in rows),
        ]
        for study, _, rows in _variants(studies)
    ]
    return _markdown(titles, lines)


def _brief(rows: list[Row]) -> str:
    """Return a variant's success, steps and force in one cell, and whether it had a teacher."""
    if not rows:
        return _NONE
    parts = [f"{_mean(map(_percent, rows))}%", f"{_mean((row['mean_steps'] for row in rows), '.0f')} steps"]
    if largest_peak_n(rows) is not None:
        parts.append(f"peak {_peak(rows, ',.0f')} N")
    if any(row["teacher_steps"] for row in rows):
        parts.append("with a teacher")
    return ", ".join(parts)


def _named(rows: list[Row], usual: str = "") -> str:
    return f"{rows[0]['label']}: {_brief(rows)}" if rows and rows[0]["label"] != usual else _brief(rows)


def _case(study: Study, rows: list[Row]) -> str:
    parts = [TASKS[study.spec.task].title]
    if "policy" in rows[0]["true_state_seen_by"]:
        parts.append("from the true state")
    if rows[0]["demonstrations"]:
        parts.append(f"{rows[0]['demonstrations']:,} demonstrations")
    return ", ".join(parts)


def _summary_line(study: Study) -> list[str] | None:
    every = {rows[0]["variant"]: rows for _, _, rows in _variants([study])}
    if not every:
        return None

    def of_methods(*methods: str) -> list[list[Row]]:
        return [rows for rows in every.values() if rows[0]["method"] in methods]

    ours = next(iter(of_methods(*_OUR_METHODS)), [])
    papers = next(iter(of_methods(_PAPERS_METHOD)), [])
    start = every.get(ours[0]["starts_from"] or "", []) if ours else next(iter(every.values()))
    had_teacher = any(row["teacher_steps"] for row in ours)
    best_control = max(
        of_methods(*_CONTROLS, _TEACHERS_STAGE) if had_teacher else of_methods(*_CONTROLS),
        key=lambda rows: (fmean(map(_percent, rows)), -fmean(row["mean_steps"] for row in rows)),
        default=[],
    )
    cells = [
        _named(start, "act"),
        _named(best_control),
        _named(papers, _PAPERS_METHOD),
        _named(ours, "pac-act-plus"),
    ]
    return [_case(study, start or ours), *cells]


def summary(studies: list[Study]) -> str:
    """Return a line for each spec. The best control is the most successful, and among equals the fastest."""
    titles = ("Task", "ACT", "Best control", "PAC-ACT", "PAC-ACT+, our recipe")
    return _markdown(titles, filter(None, map(_summary_line, studies)))


def conditions(studies: list[Study]) -> str:
    """Return each variant's results under each condition, the first included."""
    titles = ("Spec", "Variant", "Condition", "Episodes", "Success by seed, %", "Mean success, %")
    lines = []
    for study, tests, _ in _variants(studies):
        for condition in dict.fromkeys(row["condition"] for tested in tests for row in tested.rows):
            rows = _rows(tests, condition=condition)
            setting = [study.name, rows[0]["label"], condition, str(rows[0]["episodes"])]
            success = [_by_seed(study, {row["seed"]: _percent(row) for row in rows}), _success(rows)]
            lines.append([*setting, *success, _mean(row["mean_steps"] for row in rows), _peak(rows)])
    return _markdown((*titles, "Mean steps", "Largest peak, N"), lines)


def _late_mean(scores: Iterable[Validations], budget_steps: float) -> str:
    means = [mean for own in scores if (mean := own.late_mean(budget_steps))]
    if not means:
        return _NONE
    return f"{_mean(mean.percent for mean in means)} ({min(mean.validations for mean in means)})"


def validation(studies: list[Study]) -> str:
    """Return the post-trained variants' validation success: chosen, last, and as the paper scores its ablations."""
    titles = (
        *("Spec", "Variant", "Chosen checkpoint by seed, %", "Last checkpoint by seed, %", "Last, mean, %"),
        *("Late mean, % (validations)", f"The same within {PAPER_BUDGET_STEPS:,} steps"),
    )
    lines = []
    for study, tests, rows in _variants(studies):
        scores = {
            tested.run.seed: own
            for tested in tests
            if "posttrain" in tested.run.jobs and (own := validations_of(tested.outputs, tested.run))
        }
        if scores:
            lines.append(
                [
                    study.name,
                    rows[0]["label"],
                    _by_seed(study, {seed: own.chosen_percent for seed, own in scores.items()}),
                    _by_seed(study, {seed: own.last_percent for seed, own in scores.items()}),
                    _mean(own.last_percent for own in scores.values()),
                    _late_mean(scores.values(), float("inf")),
                    _late_mean(scores.values(), PAPER_BUDGET_STEPS),
                ]
            )
    return _markdown(titles, lines)


def _percent_over_limit(row: Row) -> float | None:
    count = count_over(row, "readings_over", row["max_limit_n"])
    return None if count is None else 100 * count / row["readings"]


def force(studies: list[Study]) -> str:
    """Return the forces under the `force` protocol, and each policy's latency and size."""
    titles = (
        *("Spec", "Variant", "Largest peak, N", "Mean in contact, N", "Readings over the limit, %"),
        *("Mean latency, ms", "P99, ms", "Weights, MB"),
    )
    lines = [
        [
            study.name,
            rows[0]["label"],
            _peak(rows),
            _mean(row["mean_contact_force_n"] for row in rows),
            _mean(map(_percent_over_limit, rows), ".2f"),
            _mean(row["latency_mean_ms"] for row in rows),
            _mean(row["latency_p99_ms"] for row in rows),
            _mean((row["memory_weights_mb"] for row in rows), ".2f"),
        ]
        for study, _, rows in _variants(studies, "force")
    ]
    return _markdown(titles, lines)


def _psnr(rows: Sequence[Any], outcome: str) -> str:
    predicted, still = (
        _mean(row.get(f"{kind}_psnr_of_{outcome}_db") for row in rows) for kind in ("frame", "still")
    )
    return f"{predicted} ({still})"


def forecasts(studies: list[Study]) -> str:
    """Return FACT's success, and the PSNR of its predicted frames. In brackets is that of an unchanged frame."""
    titles = ("Variant", "Success by seed, %", "Mean success, %", "Mean steps", "Largest peak, N")
    lines = [
        [
            rows[0]["label"],
            _by_seed(study, {row["seed"]: _percent(row) for row in rows}),
            _success(rows),
            _mean(row["mean_steps"] for row in rows),
            _peak(rows),
            _psnr(rows, "successes"),
            _psnr(rows, "failures"),
        ]
        for study, _, rows in _variants(studies)
    ]
    return _markdown((*titles, "PSNR on successes, dB", "On failures, dB"), lines)


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(map(str, sorted(set(values))))


def provenance(studies: list[Study]) -> str:
    """Return what stands below every table: its seeds, episodes and commits, and all that is missing from it."""
    sentences = []
    if tests := [tested for study in studies for tested in study.found.values()]:
        commits = {commit for tested in tests for commit in tested.commits}
        first_seeds = [
            tested.outputs.plan.jobs[tested.run.last_job].recipe.evaluation.first_seed for tested in tests
        ]
        sentences.append(
            f"The training seeds are {_listed(seed for study in studies if study.found for seed in study.seeds)}. "
            f"Each policy was tested on {_listed(tested.rows[0]['episodes'] for tested in tests)} episodes "
            f"from seed {_listed(first_seeds)}."
        )
        sentences.append(
            f"Run at {'commit' if len(commits) == 1 else 'several commits:'} {_listed(commits)}."
        )
    return " ".join([*sentences, *(gap for study in studies for gap in study.gaps())])


TABLES: dict[str, Callable[[list[Study]], str]] = {
    table.__name__: table for table in (controls, summary, conditions, validation, force, forecasts)
}
