"""Checks that a GPU trains every method and gives the CPU's actions, then times the paper's model at 512 px.

It needs only the engine's dependencies: run `python benchmarks/gpu_check.py [PART...]` from the checkout. The parts
are `quick`, `paper`, `others`, `sharing` and `speeds`. Without a connection, set PACACT_RESNET18_DIR.
With `--rehearse` it takes the same steps at `smoke` size, on whatever device there is.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.gpu_sharing import sharing_faults
from benchmarks.paper_training import pretraining, untrained_policy
from benchmarks.timing import alone, median_ms, race, seconds
from pacact_engine.algorithms.imitation.device_data import move_images
from pacact_engine.core.features import Array, Observation
from pacact_engine.inference import LoadedPolicy, load_policy
from pacact_engine.policies.act.objective import ActObjective
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from pacact_engine.tasks.building import make_task

TOLERANCE_M = 1e-5
SPECS: dict[str, dict[str, Any]] = {
    "quick": {"methods": ["act", "pac-act"]},
    "paper": {
        "preset": "paper",
        "methods": ["act", "pac-act-plus", "pac-act"],
        "teaching": {"steps": 100, "environments": 2, "teacher_updates": 50},
        "demos": {"episodes": 2},
        "pretrain": {"updates": 30, "validations": 1},
        "posttrain": {"steps": 1024, "rollout_chunks": 2, "validations": 1},
        "validation": {"episodes": 2, "horizon": 100},
        "evaluation": {"episodes": 2},
    },
    "others": {
        "preset": "smoke",
        "methods": [
            "diffusion",
            "fact",
            "act-fast",
            "act-long",
            "dagger",
            "step-ppo",
            "pac-act-plus",
            "residual",
            "residual-fact",
        ],
    },
}
REHEARSAL = {"preset": "smoke", "methods": ["act", "pac-act"], "scene": {"renderer": "opengl"}}


def train(raw: dict[str, Any], folder: Path) -> LocalRun:
    run = LocalRun(resolve({"task": "contour", **raw}), folder)
    with run.claimed():
        for job_id in run.plan.jobs:
            started = time.monotonic()
            run.run(job_id, lambda _: None, lambda: False)
            print(f"{run.plan.describe(job_id)}: {time.monotonic() - started:.0f} s", flush=True)
    return run


def first_observations(run: LocalRun, count: int) -> list[Observation]:
    """Return the starts of `count` different episodes."""
    episodes = np.arange(count)
    task = make_task("contour", count, run.spec.recipe)
    task.reset(episodes, episodes)
    batch = task.observe(episodes)
    return [{key: values[episode] for key, values in batch.items()} for episode in episodes]


def actions_on(device: str, checkpoint: Path, observations: list[Observation]) -> Array:
    """Load the checkpoint as a program would that has TF32 on, and return its chunk for each observation."""
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = True
    policy = load_policy(checkpoint, device)
    return np.stack([policy.predict_chunk(observation) for observation in observations])


def faults(run: LocalRun, device: str) -> Iterator[str]:
    """Yield what is wrong with a finished run."""
    outputs = run.outputs()
    observations = first_observations(run, 3)
    for row in outputs.select(None, None, "completion"):
        name = f"{run.spec.preset} {row['variant']}"
        on_cpu = actions_on("cpu", run.folder / row["checkpoint"], observations)
        on_device = actions_on(device, run.folder / row["checkpoint"], observations)
        gap_m = np.abs(on_device - on_cpu).max()
        print(
            f"{name} on {row['device']}: {row['successes']}/{row['episodes']}, {row['mean_steps']:.1f} steps, "
            f"P99 {row['latency_p99_ms']:.1f} ms. On {device} it is {gap_m:.1e} m from the CPU's actions, "
            f"which differ by {np.ptp(on_cpu, axis=0).max():.1e} m between observations."
        )
        if not gap_m <= TOLERANCE_M:
            yield f"{name} differs from the CPU"
        if np.array_equal(on_device[0], on_device[1]):
            yield f"{name} repeats its first chunk"
        if device != "cpu" and (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32):
            yield f"{name} leaves TF32 on"
        if run.spec.preset == "quick" and row["successes"] < 0.9 * row["episodes"]:
            yield f"{name} did not learn"
    ratio = outputs.curves(run.plan.runs[-1].checkpoint_job)["ppo/first_log_ratio"].values.max()
    print(f"The largest first |log ratio| is {ratio:.1e}.")
    if not ratio < 0.05:
        yield f"{run.spec.preset}: PPO's first ratio is not 1"


def speeds(folder: Path, size_px: int, repeats: int) -> None:
    """Time pretraining beside a plain loop, then inference.

    The plain loop has torch's defaults, TF32 convolutions among them, and loads each batch when it needs it.
    """
    policy, chunks, job = untrained_policy(folder, "paper", size_px)
    recipe = job.recipe
    objective = ActObjective(policy, chunks, recipe)
    rng = np.random.default_rng(0)
    optimiser = torch.optim.AdamW(policy.model.parameters(), 1e-5)
    observation = {key: values[0] for key, values in chunks.observations(np.arange(1)).items()}

    def plain_update() -> float:
        loss, _ = objective.losses(policy.model.train(), objective.load(objective.draw(rng)))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.model.parameters(), 10)
        optimiser.step()
        return loss.item()

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        plain_ms = median_ms(plain_update, repeats, 3)
    move_images(chunks, policy.device, torch.cuda.mem_get_info()[0] if torch.cuda.is_available() else 10**10)
    ours_ms = median_ms(pretraining(policy, chunks, job), repeats, 3)
    rates = [1e3 * recipe.pretrain.batch_size / update_ms for update_ms in (plain_ms, ours_ms)]
    race("Plain loop", [(f"Pretraining at {size_px} px", *rates, "samples/s", 2)])

    policy.model.eval()
    # The preset ensembles its chunks, so every control step runs the network.
    call = partial(LoadedPolicy(policy.freeze()).select_action, observation)
    times_s = [seconds(call) for _ in range(10 + 20 * repeats)][10:]
    alone([(f"Inference at {size_px} px, P99", 1e3 * np.percentile(times_s, 99), "ms", 4)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*SPECS, "sharing", "speeds"])
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*SPECS, "sharing", "speeds"}:
        parser.error(f"There is no part {unknown.pop()}.")
    if not options.rehearse and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device.")
    # Of several GPUs the last is not the current one, so it shows whether a policy keeps to its own.
    device = f"cuda:{torch.cuda.device_count() - 1}" if torch.cuda.is_available() else "cpu"
    specs = [REHEARSAL] if options.rehearse else [SPECS[part] for part in options.parts if part in SPECS]
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        for index, raw in enumerate(specs):
            found += faults(train(raw, Path(scratch, str(index))), device)
        if "sharing" in options.parts:
            found += sharing_faults(Path(scratch, "sharing"))
        if "speeds" in options.parts:
            speeds(Path(scratch, "speeds"), *((32, 1) if options.rehearse else (512, 50)))
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
