"""The least memory that a job needs. It counts only the large arrays, so a spec that it refuses cannot run."""

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.planning.plan import Plan, StageJob
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.tasks import TASKS

_FLOAT = 4
_CAMERAS = 2
_PROCESS_BYTES = 300e6
_EVALUATION_BATCH = 50
_RECORDED_BYTES_PER_STEP = 80
_BACKBONES = {"small": (16, 4.75, 0.03e6), "resnet18": (32, 80, 11.2e6)}
"""The stride; the floats for each pixel that a backward pass keeps; the parameters."""


def _needs(job: StageJob, recipe: Recipe) -> dict[str, float]:
    """Bytes, by the setting that lowers them most directly."""
    act, side = recipe.act, recipe.scene.image_size_px * (recipe.scene.observe == "images")
    stride, kept, backbone = _BACKBONES[act.backbone]
    pixels, tokens = _CAMERAS * side**2, 2 + _CAMERAS * (side // stride) ** 2
    cvae = act.cvae_layers * (job.stage == "pretrain")
    layers = act.encoder_layers + act.decoder_layers + cvae
    weights = _FLOAT * (backbone + layers * act.width * (4 * act.width + 2 * act.feedforward))
    token_layers = act.encoder_layers * tokens + cvae * act.chunk_size
    sample = _FLOAT * (pixels * kept + token_layers * (7 * act.width + act.feedforward))
    glance = _FLOAT * (4 * pixels + tokens * act.feedforward)
    if job.stage == "evaluate":
        return {
            "act.width": weights,
            "scene.image_size_px": min(recipe.evaluation.episodes, _EVALUATION_BATCH) * glance,
        }
    recorded = _RECORDED_BYTES_PER_STEP * min(recipe.validation.horizon, TASKS[job.task].horizon)
    validation: dict[str, float] = {"validation.episodes": recipe.validation.episodes * (glance + recorded)}
    ppo, teaching = recipe.posttrain, recipe.teaching
    training: dict[str, float] = {
        "pretrain": {"pretrain.batch_size": recipe.pretrain.batch_size * sample},
        "teach": {
            "teaching.batch_size": min(teaching.batch_size, 8 * teaching.environments) * sample,
            "teaching.environments": 8 * teaching.environments * 3 * pixels,
        },
        "posttrain": {
            "posttrain.minibatch": ppo.minibatch * sample,
            "posttrain.rollout_chunks": ppo.environments * ppo.rollout_chunks * 3 * pixels,
        },
    }.get(job.stage, {})
    # Weights, their gradients and Adam's two moments. Validation and an update never run at the same time.
    return {"act.width": 4 * weights if training else weights} | max(
        validation, training, key=lambda one: sum(one.values())
    )


def least_bytes(plan: Plan, job: StageJob) -> dict[str, float]:
    """A job's network is that of the job which pretrained it."""
    recipe = Recipe.model_validate(
        {group: values for one in plan.chain(job.id) for group, values in one.settings.items()}
    )
    return _needs(job, recipe) if STAGES[job.stage].uses_gpu else {}


def check_memory(plan: Plan, capacity_bytes: float, holder: str) -> None:
    for job in (job for key, job in plan.jobs.items() if key not in plan.stored):
        needs = least_bytes(plan, job)
        if (total := _PROCESS_BYTES + sum(needs.values())) > capacity_bytes:
            message = (
                f"is too large: {plan.describe(job.id)!r} needs at least {total / 1e9:,.1f} GB of memory, and {holder} "
                f"has {capacity_bytes / 1e9:,.1f} GB. Lower it, the image size or the network's size"
            )
            raise SpecError(Problem(max(needs, key=needs.__getitem__), message))
