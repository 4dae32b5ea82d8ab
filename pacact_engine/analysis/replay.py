"""The data of a top-down replay: one test episode under each variant, in mm from the part's centre."""

from typing import Any

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.outputs import Outputs, Row
from pacact_engine.analysis.palette import variant_colours
from pacact_engine.spec.catalog import TASKS
from pacact_engine.spec.touch_geometry import HIGH_FORCE_N, MAX_FORCE_N, MIN_FORCE_N


def episode_path(episodes: Columns, steps: Columns, index: int) -> Columns:
    """The steps of the episode in row `index`, with positions measured from the part."""
    chosen = steps["episode"] == episodes["episode"][index]
    path = {name: values[chosen] for name, values in steps.items()}
    return path | {name: path[name] - episodes[f"part_{name}"][index] for name in ("x_mm", "y_mm", "z_mm")}


def _track(outputs: Outputs, row: Row, episode: int) -> dict[str, Any]:
    episodes = outputs.table(row, "episodes")
    seeds = episodes["episode"].tolist()
    track = {
        "variant": row["variant"],
        "colour": variant_colours(outputs.plan)[row["variant"]],
        "episodes": {name: episodes[name].tolist() for name in ("episode", "end_reason", "max_peak_force_n")},
    }
    if episode not in seeds:
        return track | {"path": None}
    path = episode_path(episodes, outputs.table(row, "steps"), seeds.index(episode))
    return track | {
        "path": {name: values.round(3).tolist() for name, values in path.items() if name != "episode"}
    }


def replay(outputs: Outputs, rows: list[Row], episode: int | None) -> dict[str, Any]:
    """`episode` is an episode's seed; by default the first. A variant that never ran it has no path."""
    task = TASKS[rows[0]["task"]]
    if episode is None:
        episode = int(outputs.table(rows[0], "episodes")["episode"][0])
    return {
        "episode": episode,
        "control_hz": task.control_hz,
        "shapes": task.shapes,
        "limits_n": {"contact": MIN_FORCE_N, "high": HIGH_FORCE_N, "max": MAX_FORCE_N},
        "tracks": [_track(outputs, row, episode) for row in rows],
    }
