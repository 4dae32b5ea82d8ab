"""Draws the README's animation from a finished run: `python docs/make_animation.py RUN_FOLDER`.

It shows one test episode under ACT and under PAC-ACT+. The episode is a typical failure of ACT, not its worst: of those
that it failed, the one with the median peak force. How PAC-ACT+ did plays no part in the choice.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.figures.panels import draw_shape
from pacact_engine.analysis.palette import ALARM_COLOUR, METHOD_COLOURS
from pacact_engine.analysis.replay import episode_path
from pacact_engine.analysis.rows import Row
from pacact_engine.core.files import read_json, read_table
from pacact_engine.spec.tasks import TASKS

TITLES = {"act": "Before: ACT", "pac-act-plus": "After: PAC-ACT+"}
STEPS_PER_FRAME = 5
FRAME_MS = 80
LAST_FRAME_MS = 2500
STYLE = {"font.size": 10, "axes.spines.top": False, "axes.spines.right": False}


@dataclass(frozen=True)
class Episode:
    """One test episode of one policy."""

    row: Row
    steps: Columns
    end_reason: str


def typical_failure(episodes: Columns) -> int:
    """Return the seed of the failed episode whose peak force is the median, or the lower of the middle two."""
    failed = np.flatnonzero(~episodes["success"])
    if not len(failed):
        raise SystemExit("ACT failed no test episode in this run, so there is no before and after to show.")
    by_peak = failed[np.argsort(episodes["max_peak_force_n"][failed], kind="stable")]
    return int(episodes["episode"][by_peak[(len(by_peak) - 1) // 2]])


def read_episode(run: Path, row: Row, seed: int) -> Episode:
    episodes = read_table(run / row["episodes_file"])
    index = episodes["episode"].tolist().index(seed)
    steps = episode_path(row["task"], episodes, read_table(run / row["steps_file"]), index)
    return Episode(row, steps, episodes["end_reason"][index])


class Side:
    """One policy's half of the picture: the tip's path from above, and the force under it."""

    def __init__(self, above: Axes, trace: Axes, episode: Episode) -> None:
        self._episode = episode
        row = episode.row
        colour = METHOD_COLOURS[row["method"]]
        drawing = TASKS[row["task"]].drawing
        for shape in drawing.shapes:
            draw_shape(above, shape)
        above.set(xlim=drawing.x_mm, ylim=drawing.y_mm, aspect="equal")
        above.set_axis_off()
        above.set_title(TITLES[row["method"]], fontsize=14, fontweight="bold", pad=22)
        record = f"succeeds in {row['successes']} of {row['episodes']} test episodes"
        above.text(0.5, 1.03, record, transform=above.transAxes, ha="center", color="#5d6573")
        (self._path,) = above.plot([], [], color=colour, linewidth=2.5, marker="o", markevery=[-1], zorder=4)
        self._status = above.text(0.5, -0.06, "", transform=above.transAxes, ha="center", fontsize=11)

        trace.axhline(row["max_limit_n"], color=ALARM_COLOUR, linewidth=0.8, linestyle="--")
        trace.annotate(
            "force limit",
            (1, row["max_limit_n"]),
            xycoords=("axes fraction", "data"),
            ha="right",
            va="bottom",
            color=ALARM_COLOUR,
        )
        trace.set(xlabel="Control step", ylabel="Peak force (N)")
        (self._force,) = trace.plot([], [], color=colour, linewidth=1.2)

    def show(self, step: int) -> None:
        """Draw the episode up to a control step, or to its end."""
        steps = self._episode.steps
        length = len(steps["step"])
        self._path.set_data(steps["x_mm"][:step], steps["y_mm"][:step])
        self._force.set_data(steps["step"][:step] + 1, steps["peak_force_n"][:step])
        if step < length:
            self._status.set_text(f"Step {step}")
        else:
            self._status.set_text(f"{self._episode.end_reason.capitalize()} after {length} steps")
            self._status.set_fontweight("bold")


def draw_frames(episodes: list[Episode]) -> list[Image.Image]:
    length = max(len(episode.steps["step"]) for episode in episodes)
    forces_n = [episode.steps["peak_force_n"].max() for episode in episodes]
    canvas = FigureCanvasAgg(Figure(figsize=(8, 5), dpi=100))
    grid = {"left": 0.08, "right": 0.97, "top": 0.87, "bottom": 0.1, "hspace": 0.2, "wspace": 0.22}
    aboves, traces = canvas.figure.subplots(2, 2, height_ratios=(3, 1), gridspec_kw=grid)
    for trace in traces:
        trace.set(xlim=(0, length), ylim=(0, 1.3 * max(*forces_n, episodes[0].row["max_limit_n"])))
    sides = [Side(*parts) for parts in zip(aboves, traces, episodes, strict=True)]
    frames = []
    for step in range(STEPS_PER_FRAME, length + STEPS_PER_FRAME, STEPS_PER_FRAME):
        for side in sides:
            side.show(step)
        canvas.draw()
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    return frames


def save_gif(frames: list[Image.Image], path: Path) -> None:
    """Open on the last frame, for viewers that show only one. With one palette, a frame stores only its changes."""
    palette = frames[-1].quantize(64, Image.Quantize.FASTOCTREE)
    *moving, last = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations_ms = [LAST_FRAME_MS, *[FRAME_MS] * len(moving)]
    last.save(path, save_all=True, append_images=moving, duration=durations_ms, loop=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "images" / "before-after.gif")
    arguments = parser.parse_args()
    results = read_json(arguments.run / "summary.json")["results"]
    rows = [
        next(row for row in results if row["method"] == method and row["protocol"] == "completion")
        for method in TITLES
    ]
    seed = typical_failure(read_table(arguments.run / rows[0]["episodes_file"]))
    with matplotlib.rc_context(STYLE):
        frames = draw_frames([read_episode(arguments.run, row, seed) for row in rows])
    save_gif(frames, arguments.out)
    print(f"Wrote {arguments.out}, of test episode {seed}.")


if __name__ == "__main__":
    main()
