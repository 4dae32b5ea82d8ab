"""An experiment's findings in two or three sentences: what improved, what the controls explain, what is wrong."""

from statistics import fmean

from pacact_engine.analysis.episodes import count_over
from pacact_engine.analysis.findings import Control, ControlKind, Findings, gains
from pacact_engine.analysis.groups import Group
from pacact_engine.analysis.pairing import PHRASES, Difference, Measure, listed, obstacle, unlike_replanning
from pacact_engine.core.wording import counted
from pacact_engine.spec.labels import short_label

_CONTROL_NAMES: dict[ControlKind, str] = {
    "speed-up": "a plain speed-up",
    "teacher": "the teacher's stage alone",
    "more-training": "imitation with as much compute",
}


def _success(group: Group) -> str:
    return f"{group.success.value:.0f}%"


def _steps(group: Group) -> str:
    return f"{fmean(row['mean_steps'] for row in group.rows):.0f}"


def _figures(measure: Measure, baseline: Group, variant: Group, change: Difference) -> str:
    if measure == "success":
        return f"{_success(variant)} against {_success(baseline)}"
    if measure == "steps":
        return f"{_steps(variant)} against {_steps(baseline)}"
    assert change.episode_peak_n
    return f"by {abs(change.episode_peak_n.value):.1f} N"


def _scope(change: Difference) -> str:
    if min(change.seeds, change.baseline_seeds) == 1:
        return f"on {counted(change.episodes, 'episode')}, which says nothing of other training seeds"
    return f"over {change.n} episodes"


def _improvement(findings: Findings) -> str:
    if findings.pair is None:
        best = findings.best
        return f"{best.variant} succeeds in {_success(best)} ({best.n}), with nothing to compare it with."
    baseline, variant = findings.pair
    change = findings.change
    if change is None:
        return (
            f"{variant.variant} succeeds in {_success(variant)} and {baseline.variant} in {_success(baseline)}. "
            f"{obstacle(baseline, variant)}"
        )
    if not change.claims:
        return (
            f"The data do not show that {variant.variant} differs from {baseline.variant} "
            f"(success {_figures('success', baseline, variant, change)}), {_scope(change)}."
        )
    better, worse = [], []
    for measure, direction in change.claims.items():
        phrase = f"{PHRASES[measure][direction]} ({_figures(measure, baseline, variant, change)})"
        if measure in gains(change):
            better.append(phrase)
        else:
            worse.append(phrase)
    claims = ", but ".join(listed(phrases, "and") for phrases in (better, worse) if phrases)
    return f"Compared with {baseline.variant}, {variant.variant} {claims}, {_scope(change)}."


def _kept_start(findings: Findings) -> str | None:
    """Say if validation preferred the weights from before the last stage, whose training then added nothing."""
    if findings.pair is None:
        return None
    variant = findings.pair[1]
    last_stage = findings.outputs.plan.jobs[findings.runs[variant.variant][0].checkpoint_job].stage
    kept = sum(row["chosen_step"] == 0 for row in variant.rows)
    if not kept or last_stage == "speedup":
        return None
    seeds = f" on {kept} of {len(variant.rows)} seeds" if len(variant.rows) > 1 else ""
    return (
        f"Validation kept the weights that {variant.variant}'s last stage started from{seeds}: "
        "no later checkpoint did better."
    )


def _of_control(control: Control, group: Group, gained: list[Measure]) -> str:
    name = f"{_CONTROL_NAMES[control.kind]} ({group.variant})"
    unsettled = [measure for measure in gained if measure not in (*control.beaten, *control.shared)]
    clauses = []
    if control.beaten:
        clauses.append(f"it is also better than {name} in {listed(list(control.beaten), 'and')}")
        name = group.variant
    if control.shared:
        clauses.append(f"{name} may explain its gain in {listed(list(control.shared), 'and')}")
        name = group.variant
    if unsettled:
        clauses.append(f"the data do not show it better than {name} in {listed(list(unsettled), 'or')}")
    return ", but ".join(clauses[:2]) + "".join(f", and {clause}" for clause in clauses[2:])


def _controls(findings: Findings) -> str | None:
    if not (findings.pair and findings.change and findings.controls):
        return None
    clauses = [
        _of_control(control, control.group, gains(findings.change))
        for control in findings.controls
        if control.group
    ]
    rows = findings.pair[1].rows
    if teacher_steps := sum(row["teacher_steps"] for row in rows):
        share = teacher_steps / sum(row["environment_steps"] for row in rows)
        clauses.append(f"a teacher labelled {share:.0%} of its steps in the simulator")
    if "critic" in rows[0]["true_state_seen_by"]:
        clauses.append("its critic saw the simulator's true state in training")
    if missing := [_CONTROL_NAMES[control.kind] for control in findings.controls if not control.group]:
        subject = "one control is" if len(missing) == 1 else "these controls are"
        clauses.append(f"{subject} missing: {listed(missing, 'and')}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _faults(findings: Findings) -> str:
    best, failures = findings.best, findings.failures
    faults = []
    if failures.causes:
        top = failures.causes[0]
        share = "each" if top.count == failures.failures else f"{top.count} of them"
        detail = f"{share} {top.title}" if failures.failures > 1 else f"it {top.title}"
        if failures.start_pattern:
            detail += f"; more often with the part {failures.start_pattern.half}"
        faults.append(f"fails in {failures.failures} of {counted(failures.episodes, 'episode')} ({detail})")
    limit_n = best.rows[0]["max_limit_n"]
    if over := sum(count_over(row, "episodes_with_peak_over", limit_n) or 0 for row in best.rows):
        faults.append(
            f"passes the {limit_n:g} N limit in {over} of {counted(failures.episodes, 'episode')} "
            f"(up to {best.max_peak_force_n:.0f} N)"
        )
    if weakest := findings.weakest_condition:
        faults.append(f"falls to {_success(weakest)} under “{weakest.condition}”")
    name = "It"
    if findings.pair:
        name = (
            f"The best variant, {best.variant},"
            if best.success.value
            else f"No variant succeeds: {best.variant}"
        )
    if faults:
        return f"{name} {listed(faults, 'and')}."
    lowest = best.success.low
    bound = "" if lowest is None else f", which still allows a failure rate of {100 - lowest:.0f}%"
    return f"{name} failed in none of its {counted(failures.episodes, 'episode')}{bound}."


def sentences(findings: Findings) -> list[str]:
    """Return the verdict. It claims only the differences that `pairing` supports."""
    caution = unlike_replanning(*findings.pair) if findings.pair else None
    texts = _improvement(findings), _kept_start(findings), caution, _controls(findings), _faults(findings)
    return [short_label(text) for text in texts if text]
