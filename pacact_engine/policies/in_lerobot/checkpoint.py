"""What a checkpoint that LeRobot's own code runs asks of a task. Loads neither torch nor LeRobot."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.features import ACTION, STATE, Shapes
from pacact_engine.core.files import reading
from pacact_engine.data.bounded import read_checked_json
from pacact_engine.policies.in_lerobot.early import PROCESSORS, is_early
from pacact_engine.policies.in_lerobot.screening import screen
from pacact_engine.policies.lerobot_config import CONFIG, WEIGHTS, is_native
from pacact_engine.spec.checking import validated

_PADDING_CAMERA = "empty_camera"


class _Feature(BaseModel):
    type: str
    shape: Annotated[tuple[Annotated[int, Field(ge=1, le=100_000)], ...], Field(min_length=1, max_length=3)]


class _Config(BaseModel):
    """The part of LeRobot's `config.json` that is read here."""

    type: str
    input_features: Annotated[dict[str, _Feature], Field(min_length=1)]
    output_features: dict[str, _Feature]
    use_peft: bool = False
    empty_cameras: int | None = None
    """Only policies that can do without some of their cameras have this."""
    resize_imgs_with_padding: Any = None
    image_resolution: Any = None


class _Step(BaseModel):
    config: dict[str, Any] = {}
    registry_name: str = ""
    state_file: str | None = None


class _Processor(BaseModel):
    steps: list[_Step]


class ForeignCheckpoint(NamedTuple):
    """A checkpoint of LeRobot's that our own networks cannot run."""

    policy_type: str
    inputs: Shapes
    """Under the names that they had in its dataset."""
    policy_keys: dict[str, str]
    """The policy's own name for each input. They differ if it was trained with a `rename_map`."""
    action_size: int
    resizes_images: bool


def is_foreign(folder: Path) -> bool:
    """Return whether a checkpoint is neither ours nor LeRobot's ACT."""
    with reading(folder / CONFIG) as path:
        return not is_native(read_checked_json(path)["type"])


def _tensor_shapes(path: Path) -> dict[str, list[int]]:
    with reading(path):
        try:
            with safe_open(path, "numpy") as file:
                names = file.keys()
                return {name: file.get_slice(name).get_shape() for name in names}
        except SafetensorError as error:
            raise PacactError(
                f"{path} is cut off, or is not safetensors but perhaps a pickle: {error}"
            ) from None


def _read(model: type[BaseModel], path: Path) -> Any:
    try:
        return validated(model, read_checked_json(path))
    except SpecError as error:
        raise PacactError(f"{path}: {error.problems[0]}") from None


def _processing(folder: Path) -> tuple[dict[str, str], dict[str, list[int]]]:
    """Return the dataset's name for each input that the processors rename, and the shapes of their statistics."""
    dataset_keys: dict[str, str] = {}
    statistics: dict[str, list[int]] = {}
    if is_early(folder, _tensor_shapes(folder / WEIGHTS)):
        return dataset_keys, statistics
    for name in PROCESSORS:
        for step in _read(_Processor, folder / name).steps:
            if step.registry_name == "rename_observations_processor":
                dataset_keys |= {str(new): old for old, new in step.config.get("rename_map", {}).items()}
            if step.state_file:
                statistics |= _tensor_shapes(folder / step.state_file)
    return dataset_keys, statistics


def _trained_inputs(
    config: _Config, dataset_keys: dict[str, str], statistics: dict[str, list[int]]
) -> Shapes:
    """Return the inputs that the policy reads, by its own names.

    A fine-tuned model keeps its base model's list of features. Its statistics are its dataset's, so they decide.
    """
    in_dataset = {name.rpartition(".")[0] for name in statistics} | set(dataset_keys)
    cameras = [key for key, feature in config.input_features.items() if feature.type == "VISUAL"]
    if config.empty_cameras is not None:
        real = [key for key in cameras if _PADDING_CAMERA not in key]
        cameras = [key for key in real if key in in_dataset] or real
    inputs: Shapes = {}
    for key, feature in config.input_features.items():
        if key in cameras:
            channels, *size = feature.shape
            inputs[key] = (*size, channels)
        elif key == STATE:
            inputs[key] = tuple(statistics.get(f"{STATE}.mean", feature.shape))
        elif feature.type == "ENV":
            inputs[key] = feature.shape
    return inputs


def read_foreign(folder: Path) -> ForeignCheckpoint:
    """Describe a checkpoint, after checking that it is whole, and safe to hand to LeRobot."""
    with reading(folder / CONFIG) as path:
        screen(folder)
        config: _Config = _read(_Config, path)
        if config.use_peft:
            raise PacactError(f"{path} is of a PEFT adapter. Merge it into its base model first")
        dataset_keys, statistics = _processing(folder)
        inputs = _trained_inputs(config, dataset_keys, statistics)
        return ForeignCheckpoint(
            policy_type=config.type,
            inputs={dataset_keys.get(key, key): shape for key, shape in inputs.items()},
            policy_keys={dataset_keys.get(key, key): key for key in inputs},
            action_size=config.output_features[ACTION].shape[0],
            resizes_images=bool(config.resize_imgs_with_padding or config.image_resolution),
        )
