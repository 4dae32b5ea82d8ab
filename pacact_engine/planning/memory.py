"""The least memory that a job needs. It counts only the large arrays, so a spec that it refuses cannot run."""

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.policies.act.settings import Act
from pacact_engine.spec.catalog import ALGORITHMS, POLICIES, STAGES
from pacact_engine.spec.descriptors import SampleBytes
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.tasks import TASKS

_FLOAT = 4
_PROCESS_BYTES = 300e6
_USUAL_PROCESS_BYTES = 1e9
"""With torch, MuJoCo, a video encoder and a batch of episodes."""
_EVALUATION_BATCH = 50
_RECORDED_BYTES_PER_STEP = 80
_BACKBONES = {"small": (16, 4.75, 0.03e6), "resnet18": (32, 80, 11.2e6)}
"""The stride; the floats for each pixel that a backward pass keeps; the parameters."""


def _image_sides(job: StageJob, recipe: Recipe) -> list[int]:
    """Return the side of each image that the network takes. A dataset without a task is taken to have one."""
    task = TASKS[job.task]
    shapes = (
        task.observed(recipe.scene).values() if task.implementation else [(recipe.scene.image_size_px,) * 3]
    )
    sides = [min(*shape[:2], recipe.scene.image_size_px) for shape in shapes if len(shape) == 3]
    return sides * recipe.of(Act).observation_steps


def _needs(job: StageJob, recipe: Recipe) -> dict[str, float]:
    """Return bytes, by the setting that lowers them most directly."""
    act, policy = recipe.of(Act), POLICIES[str(job.policy)]
    stride, kept, backbone = _BACKBONES[act.backbone]
    sides = _image_sides(job, recipe)
    pixels = sum(side**2 for side in sides)
    tokens = 2 + sum((side // stride) ** 2 for side in sides)
    layers = recipe.of(policy.settings).encoder_changes().get("n_encoder_layers", act.encoder_layers)

    parameters = {"act.width": backbone + layers * act.layer_parameters}
    for path, count in policy.parameters(recipe).items():
        parameters[path] = parameters.get(path, 0) + count
    # Without a backward pass, one layer's activations are held at a time.
    forward_bytes = _FLOAT * (4 * pixels + tokens * act.feedforward)
    sample = SampleBytes(
        observation=3 * pixels,
        activations=_FLOAT * (pixels * kept + layers * tokens * (7 * act.width + act.feedforward)),
    )

    running: dict[str, float] = {}
    training: dict[str, float] = {}
    if job.stage == "evaluate":
        running = {"scene.image_size_px": min(recipe.evaluation.episodes, _EVALUATION_BATCH) * forward_bytes}
    elif "validation" in job.settings:
        recorded = _RECORDED_BYTES_PER_STEP * recipe.validation.horizon
        running = {"validation.episodes": recipe.validation.episodes * (forward_bytes + recorded)}
    if job.stage == "pretrain":
        training = {"pretrain.batch_size": recipe.pretrain.batch_size * sample.activations}
    elif job.algorithm:
        training = ALGORITHMS[job.algorithm].memory(recipe, sample)

    # Training holds the weights, their gradients and Adam's two moments.
    copies = 4 if training else 1
    weights = {path: copies * _FLOAT * count for path, count in parameters.items()}
    # Validation and an update never run at the same time.
    return weights | max(running, training, key=lambda needs: sum(needs.values()))


def least_bytes(plan: Plan, job: StageJob) -> dict[str, float]:
    """Return a job's needs by setting. Its network is that of the job which pretrained it."""
    if not STAGES[job.stage].uses_gpu or not job.policy:
        return {}
    settings: dict[str, object] = {}
    for earlier in plan.chain(job.id):
        settings = merge(settings, earlier.settings)
    whole = StageJob.model_validate(job.model_dump() | {"settings": settings})
    return _needs(job, whole.recipe)


def expected_bytes(plan: Plan, job: StageJob) -> float:
    """Return the memory to set aside for a job that runs beside others: twice its least, and the process's own."""
    return _USUAL_PROCESS_BYTES + 2 * sum(least_bytes(plan, job).values())


def check_memory(plan: Plan, capacity_bytes: float, holder: str) -> None:
    """Raise a `SpecError` if a job that is still to run cannot fit into what `holder` has."""
    for job in (job for key, job in plan.jobs.items() if key not in plan.stored):
        needs = least_bytes(plan, job)
        total = _PROCESS_BYTES + sum(needs.values())
        if needs and total > capacity_bytes:
            message = (
                f"is too large: {plan.describe(job.id)!r} needs at least {total / 1e9:,.1f} GB of memory, and {holder} "
                f"has {capacity_bytes / 1e9:,.1f} GB. Lower it, the image size or the network's size"
            )
            raise SpecError(Problem(max(needs, key=needs.__getitem__), message))
