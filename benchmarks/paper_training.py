"""A preset's pretraining, ready to take updates.

`python -m benchmarks.paper_training` times an update in fp32 and in bf16, on one core of this processor.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.timing import figure, table
from pacact_engine.algorithms.imitation import trainer as loop
from pacact_engine.algorithms.imitation.new_policy import new_policy
from pacact_engine.algorithms.training import Training
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import open_frames
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.act.objective import ActObjective
from pacact_engine.policies.devices import cpu_has_bf16
from pacact_engine.policies.policy import Policy
from pacact_engine.runtime.context import Context
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve

Timer = Callable[[], float]
"""Makes one call, and returns the seconds that it took."""


def cpu_seconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


def medians_in_turn_ms(timers: Sequence[Timer], repeats: int) -> list[float]:
    """Return each timer's median over rounds in which all take a turn. A first round warms them up."""
    rounds = [[timer() for timer in timers] for _ in range(1 + repeats)]
    return [1e3 * statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def untrained_policy(folder: Path, preset: str, size_px: int) -> tuple[Policy, Chunks, StageJob]:
    """Return the preset's ACT for Contour, with two demonstrations."""
    scene = {"image_size_px": size_px, "renderer": "rays" if size_px < 100 else "opengl"}
    raw = {"task": "contour", "preset": preset, "methods": ["act"], "scene": scene, "demos": {"episodes": 2}}
    run = LocalRun(resolve(raw), folder)
    jobs = run.plan.runs[0].jobs
    run.run(jobs["collect"], lambda _: None, lambda: False)
    dataset = Dataset(folder / "jobs" / jobs["collect"] / "dataset")
    job = run.plan.jobs[jobs["pretrain"]]
    return *new_policy(job, dataset, open_frames(dataset, folder / "cache", 10**10)), job


def pretraining(policy: Policy, chunks: Chunks, job: StageJob) -> Callable[[], object]:
    """Return a call that takes one update, as the pretraining stage does."""
    context = Context(Path(), [], Path(), lambda event: None, lambda: False)
    training = Training(job, context, policy, np.random.default_rng(0))
    return partial(loop.Imitation(training, ActObjective(policy, chunks, job.recipe)).iterate, 0)


def precisions(folder: Path, preset: str, size_px: int, repeats: int) -> list[str]:
    """Return a row of the table: an update's time in fp32 and in bf16, whichever pacact would choose."""
    parts = untrained_policy(folder, preset, size_px)
    timers = []
    for enabled in (False, True):
        with patch.object(loop, "pretraining_autocast", return_value=torch.autocast("cpu", enabled=enabled)):
            timers.append(partial(cpu_seconds, pretraining(*parts)))
    fp32_ms, bf16_ms = medians_in_turn_ms(timers, repeats)
    return [
        f"`{preset}` at {size_px} px",
        figure(fp32_ms, "ms"),
        figure(bf16_ms, "ms"),
        f"{fp32_ms / bf16_ms:.2f}×",
    ]


def main() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    print(f"{torch.cpu.get_capabilities().get('cpu_name')}; bf16 instructions: {cpu_has_bf16()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            precisions(Path(scratch, "quick"), "quick", 48, 30),
            precisions(Path(scratch, "paper"), "paper", 96, 5),
        ]
    table(("An update", "fp32", "bf16", "Factor"), rows)


if __name__ == "__main__":
    main()
