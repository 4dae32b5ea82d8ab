"""Tables of policies that have no task, and so only their error on held-out episodes."""

from collections.abc import Iterator

from pacact_engine.analysis.offline import Errors, OfflineReport, report_of
from pacact_engine.analysis.outputs import Outputs
from pacact_engine.analysis.tables.description import Cell, Column, Table

_POLICY = [Column("Variant"), Column("Seed")]
_WORST_EPISODES = 50


def _reports(outputs: Outputs) -> Iterator[tuple[list[Cell], OfflineReport]]:
    for run in outputs.untested:
        if report := report_of(outputs.results[run.checkpoint_job]):
            yield [run.variant, run.seed], report


def _error_columns(format: str) -> list[Column]:
    return [Column(title, format) for title in ("Policy", "Hold still", "Mean action")]


def _error_cells(errors: Errors) -> list[Cell]:
    return [errors.policy, errors.hold_still, errors.mean_action]


def offline(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's error beside those of holding still and of the mean action, and what is wrong with it."""
    rows: list[list[Cell]] = []
    unused: dict[str, None] = {}
    for run in outputs.untested:
        result = outputs.results[run.checkpoint_job]
        row: list[Cell] = [run.variant, run.seed, result["validation"]["l1"], result["validation"]["error"]]
        row += [result["chosen_step"], len(result["held_out_episodes"])]
        if report := report_of(result):
            row += [report.l1.hold_still, report.l1.mean_action, " ".join(report.findings) or "None"]
            unused |= dict.fromkeys(report.unused_inputs)
        else:
            row += [None, None, None]
        rows.append(row)
    columns = [*_POLICY, Column("L1 error (normalised)", ".3f"), Column("Error (the actions' units)", ".3g")]
    columns += [Column("Chosen update"), Column("Held-out episodes")]
    columns += [
        Column("L1 of holding still", ".3f"),
        Column("L1 of the mean action", ".3f"),
        Column("Warnings"),
    ]
    note = "Of the actions that would be executed. "
    note += "The checkpoint was chosen on these episodes, and low error is not success."
    if unused:
        note += f" Not among a policy's inputs: {', '.join(unused)}. The dataset's page lets you choose them."
    return Table("Offline validation", columns, rows, note)


def by_joint(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's error in each component of the action."""
    rows: list[list[Cell]] = [
        [*policy, joint.name, *_error_cells(joint), joint.hold.capitalize()]
        for policy, report in _reports(outputs)
        for joint in report.joints
    ]
    columns = [*_POLICY, Column("Joint"), *_error_columns(".3g"), Column("Holding still is")]
    return Table("Offline error by joint", columns, rows, "Mean absolute error, in each joint's own units.")


def by_episode(outputs: Outputs, _: str | None) -> Table:
    """Return each policy's error in each held-out episode, the worst first."""
    rows: list[list[Cell]] = []
    note = "Normalised L1 error, the worst first. Episodes are numbered as on the dataset's page."
    is_cut = False
    for policy, report in _reports(outputs):
        episodes = sorted(report.episodes, key=lambda episode: -episode.policy)
        rows += [[*policy, episode.episode, *_error_cells(episode)] for episode in episodes[:_WORST_EPISODES]]
        is_cut |= len(episodes) > _WORST_EPISODES
    if is_cut:
        note += f" These are each policy's worst {_WORST_EPISODES}; the summary has them all."
    return Table(
        "Offline error by episode", [*_POLICY, Column("Episode"), *_error_columns(".3f")], rows, note
    )
