"""Checks the GPU path: outputs against the CPU's, `quick` on CUDA, and some updates of each `paper` stage.
Then it times the paper's model at 512 px.

Needs only the engine's dependencies: `python benchmarks/gpu_check.py` from the checkout. Without a connection,
set PACACT_RESNET18_DIR. `--rehearse` runs the same steps at `smoke` size on whatever device there is.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.paper_training import paper_policy, pretraining
from benchmarks.timing import alone, median_ms, race, seconds
from pacact_engine.algorithms.device_data import move_images
from pacact_engine.algorithms.imitation import Objective
from pacact_engine.inference import load_policy
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from pacact_engine.tasks.base import make_task

TOLERANCE_M = 1e-5
SHORT_PAPER = {
    "preset": "paper",
    "methods": ["act", "pac-act-plus", "pac-act"],
    "teaching": {"steps": 100, "environments": 2, "teacher_updates": 50},
    "pace": {"speeds": [2]},
    "demos": {"episodes": 2},
    "pretrain": {"updates": 30, "validations": 1},
    "posttrain": {"steps": 512, "rollout_chunks": 2, "validations": 1},
    "validation": {"episodes": 2, "horizon": 100},
    "evaluation": {"episodes": 2},
}


def check(raw: dict[str, Any], folder: Path) -> list[str]:
    """Returns what is wrong."""
    run = LocalRun(resolve({"task": "contour", "methods": ["act", "pac-act"], **raw}), folder)
    with run.claimed():
        for job_id in run.plan.jobs:
            started = time.monotonic()
            run.run(job_id, lambda _: None, lambda: False)
            print(
                f"{run.spec.preset}: {run.plan.describe(job_id)}: {time.monotonic() - started:.0f} s",
                flush=True,
            )
    outputs, wrong = run.outputs(), []
    task, first = make_task("contour", 1, run.spec.recipe), np.arange(1)
    task.reset(first, first)
    observation = {key: values[0] for key, values in task.observe(first).items()}
    for row in outputs.select(None, None, "completion"):
        chosen, cpu = (
            load_policy(folder / row["checkpoint"], on).predict_chunk(observation) for on in (None, "cpu")
        )
        gap_m = np.abs(chosen - cpu).max()
        print(
            f"{row['variant']} on {row['device']}: {row['successes']}/{row['episodes']}, "
            f"{row['mean_steps']:.1f} steps, P99 {row['latency_p99_ms']:.1f} ms, {gap_m:.1e} m from the CPU's actions"
        )
        if not gap_m <= TOLERANCE_M:
            wrong.append(f"{run.spec.preset} {row['variant']} differs from the CPU")
        if run.spec.preset == "quick" and row["successes"] < 0.9 * row["episodes"]:
            wrong.append(f"quick {row['variant']} did not learn")
    ratio = outputs.curves(run.plan.runs[-1].checkpoint_job)["ppo/first_log_ratio"].values.max()
    print(f"largest first |log ratio|: {ratio:.1e}")
    return wrong if ratio < 0.05 else [*wrong, f"{run.spec.preset}: the first ratio is not 1"]


def speeds(folder: Path, size_px: int, repeats: int) -> None:
    """Beside a plain loop: fp32, AdamW as it comes, and each batch loaded from the host when it is needed."""
    policy, chunks, recipe = paper_policy(folder, size_px)
    objective, rng = Objective(policy, chunks, recipe), np.random.default_rng(0)
    optimiser, seen = torch.optim.AdamW(policy.model.parameters(), 1e-5), chunks.observations(np.arange(1))

    def plain_update() -> float:
        loss, _ = objective.losses(policy.model.train(), objective.load(objective.draw(rng)))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.model.parameters(), 10)
        optimiser.step()
        return loss.item()

    # TF32 convolutions are torch's default, so the plain loop gets them.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        plain_ms = median_ms(plain_update, repeats, 3)
    move_images(chunks, policy.device, torch.cuda.mem_get_info()[0] if torch.cuda.is_available() else 10**10)
    tuned_ms, batch = (
        median_ms(pretraining(policy, chunks, recipe).update, repeats, 3),
        recipe.pretrain.batch_size,
    )
    race(
        "Plain loop",
        [(f"Pretraining at {size_px} px", 1e3 * batch / plain_ms, 1e3 * batch / tuned_ms, "samples/s", 2)],
    )
    policy.model.eval()
    call = partial(policy.freeze().predict, seen, policy.config.predicted_steps)
    p99_ms = 1e3 * np.percentile([seconds(call) for _ in range(10 + 20 * repeats)][10:], 99)
    alone([(f"Inference at {size_px} px, P99", p99_ms, "ms", 4)])


def main() -> None:
    rehearsal = "--rehearse" in sys.argv
    if not rehearsal and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device.")
    specs = [{"preset": "smoke", "scene": {"renderer": "opengl"}}] if rehearsal else [{}, SHORT_PAPER]
    with tempfile.TemporaryDirectory() as scratch:
        wrong = [
            problem for index, raw in enumerate(specs) for problem in check(raw, Path(scratch, str(index)))
        ]
        speeds(Path(scratch, "speeds"), *((32, 1) if rehearsal else (512, 50)))
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main()
