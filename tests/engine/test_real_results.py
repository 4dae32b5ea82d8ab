from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pacact_engine.analysis.figures.catalog import describe
from pacact_engine.analysis.merging import merged
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.analysis.tables.export import export
from pacact_engine.analysis.trials import RealTrials, Trial
from pacact_engine.analysis.unpaired import fisher_p, rate_change, welch_change
from pacact_engine.data.trials.outcomes import Outcome
from tests import made_up

sides = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
samples = st.lists(st.integers(0, 1000), min_size=2, max_size=30, unique=True).map(np.array)


@given(sides, sides)
def test_fishers_test_agrees_with_scipy(before, after):
    expected = stats.fisher_exact([[count, n - count] for count, n in (before, after)]).pvalue
    assert fisher_p(before, after) == pytest.approx(expected, rel=1e-6)


@given(samples, samples)
def test_welchs_test_agrees_with_scipy(before, after):
    expected = stats.ttest_ind(after, before, equal_var=False)
    estimate, p = welch_change(before, after)
    assert (estimate.low, estimate.high, p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_the_interval_of_two_rates_is_newcombes():
    """By hand: Wilson gives 69.2 to 87.7 for 56 of 70, and 49.0 to 70.0 for 48 of 80."""
    estimate, _ = rate_change((48, 80), (56, 70))
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((20, 5.24, 33.39), abs=0.01)


def real(run, counts, peaks_n=()):
    outcomes = [outcome for outcome, count in zip(Outcome, counts, strict=True) for _ in range(count)]
    peaks = [*peaks_n, *[None] * (len(outcomes) - len(peaks_n))]
    trials = tuple(Trial(outcome, 10.0 + index, peaks[index]) for index, outcome in enumerate(outcomes))
    steps = np.array([[peak_n / 2, peak_n] for peak_n in peaks_n])
    return RealTrials(run.checkpoint_job, trials, made_up.LIMITS, lambda: steps)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return made_up.outputs(tmp_path_factory.mktemp("real"), lambda run: {"successes": 9})


@pytest.fixture(scope="module")
def both(simulated):
    act, pac_act = simulated.plan.runs
    trials = real(pac_act, [19, 1, 0, 0, 0, 0, 0]), real(act, [4, 2, 3, 5, 1, 4, 1], [20, 30, 70, 140])
    return replace(simulated, trials=trials)


def cells(outputs, name, baseline=None):
    table = TABLES[name](outputs, baseline)
    return [dict(zip(table.titles, row, strict=True)) for row in table.rows]


def test_every_outcome_is_counted_apart_and_in_both_rates(both):
    assert TABLES["trials"](both, None).texts[:2] == [
        ["act", "22", "Real", "20", "20.0 (8.1 to 41.6)", "30.0 (14.5 to 51.9)", *"235141", "11.5"],
        ["act", "22", "Simulated", "10", *["90.0 (59.6 to 98.2)"] * 2, *"–1–––0", "2.4"],
    ]
    forces = cells(both, "trial-forces")
    assert [(row["Where"], row["Largest peak (N)"], row["With a force log"]) for row in forces] == [
        ("Real", 140, "4 of 20 trials"),
        ("Simulated", 19, "10 of 10 episodes"),
    ]
    assert (forces[0]["Mean in contact (N)"], forces[0]["With a peak over the limit (%)"].value) == (32.5, 50)
    assert [(row["source"], row["successes"], row["completions"]) for row in both.summary()["real"]] == [
        ("real", 4, 6),
        ("real", 19, 20),
    ]


def test_trials_change_no_simulated_result(simulated, both):
    assert both.summary()["results"] == simulated.summary()["results"]
    for name, table in TABLES.items():
        if name not in ("trials", "trial-forces", "unpaired"):
            assert table(both, None) == table(simulated, None)
        else:
            assert not table(simulated, None).rows
            assert all(b"Real" in export(table(both, None), extension) for extension in ("csv", "md", "tex"))


def test_real_trials_are_tested_against_simulation_and_against_the_baseline(both):
    rows = cells(both, "unpaired")
    unaided = [row for row in rows if row["Measure"] == "Unaided success (points)"]
    assert [(row["Variant"], row["Against"], row["Difference"].value, row["Claim"]) for row in unaided] == [
        ("act", "Simulated", -70, "Lower"),
        ("pac-act", "Simulated", 5, "Not shown"),
        ("pac-act", "Real act", 75, "Higher"),
    ]
    assert len(rows) == 10
    assert rows[0]["p"] == pytest.approx(10 * stats.fisher_exact([[4, 16], [9, 1]]).pvalue)
    peaks = stats.ttest_ind([20, 30, 70, 140], range(10, 20), equal_var=False)
    assert (rows[3]["n"], rows[3]["Difference"].low) == (
        "4 against 10",
        pytest.approx(peaks.confidence_interval().low),
    )
    assert cells(both, "unpaired", "pac-act")[-3]["Difference"].value == -75


def test_trials_of_replaced_weights_are_not_compared_with_the_new_ones(simulated, both):
    outputs = replace(simulated, trials=(replace(both.trials[0], of_earlier_weights=True),))
    assert [(row["Variant"], row["Where"]) for row in cells(outputs, "trials")] == [
        ("pac-act (earlier weights)", "Real")
    ]
    assert cells(outputs, "unpaired") == []


def test_the_histogram_has_real_trials_as_a_series_of_their_own(simulated, both):
    *others, drawn = describe(both, "force-histogram").panels[1].series
    assert drawn.label == "act (real)"
    assert drawn.x[drawn.y > 0].tolist() == [20, 30, 70, 140]
    assert drawn.colour not in [series.colour for series in others]
    alone = describe(simulated, "force-histogram").panels[1].series
    assert [series.y.sum() for series in others] == [series.y.sum() for series in alone]


def test_a_checkpoint_that_two_experiments_share_has_its_trials_once(both):
    assert cells(merged({1: both, 2: both}), "trials") == cells(both, "trials")
