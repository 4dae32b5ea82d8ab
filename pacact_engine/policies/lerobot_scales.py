"""LeRobot's processor files, which hold a checkpoint's normalisation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import ACTION, Array
from pacact_engine.core.files import read_json, reading, write_json
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.in_lerobot.early import is_early, statistic_tensors
from pacact_engine.policies.lerobot_config import CONFIG, MODES, WEIGHTS, to_lerobot
from pacact_engine.policies.normalisation import Scale

_EPSILON = 1e-8
_PROCESSORS = {
    "policy_preprocessor": "normalizer_processor",
    "policy_postprocessor": "unnormalizer_processor",
}
_HARMLESS = ("rename_observations_processor", "to_batch_processor", "device_processor")
_RANGES = {"MIN_MAX": ("min", "max"), "QUANTILES": ("q01", "q99"), "QUANTILE10": ("q10", "q90")}


def _scale(statistics: dict[str, Any], key: str, size: int, mode: str, epsilon: float) -> Scale:
    """Each of LeRobot's modes is a shift and a scale."""
    if mode == "IDENTITY":
        return Scale(np.zeros(size, np.float32), np.ones(size, np.float32))
    names = Scale._fields if mode == "MEAN_STD" else _RANGES[mode]
    first, second = (statistics[f"{key}.{name}"].astype(np.float32).reshape(size) for name in names)
    if not np.isfinite(first + second).all():
        raise ValueError(f"the statistics of {key} are not finite")
    if mode == "MEAN_STD":
        return Scale(first, np.maximum(second, epsilon) if key == ACTION else second + epsilon)
    half_range = np.where(first == second, epsilon, second - first) / 2
    return Scale(first + half_range, half_range)


class _Normaliser(NamedTuple):
    """The step of a processor that normalises the inputs, or that undoes it for the action."""

    file: Path
    features: dict[str, Any]
    settings: dict[str, Any]
    statistics: dict[str, Array]
    """Of its own features, by `FEATURE.STATISTIC`."""


def _of_features(statistics: dict[str, Array], keys: list[str]) -> dict[str, Array]:
    own = {}
    for key in keys:
        # LeRobot's migration script writes each `_` of a feature's name as a `.`.
        for spelling in (key.replace("_", "."), key):
            for name, values in statistics.items():
                feature, _, statistic = name.rpartition(".")
                if feature == spelling:
                    own[f"{key}.{statistic}"] = values
    return own


def _early_normalisers(folder: Path, features: dict[str, Any]) -> list[_Normaliser]:
    """Return those of a checkpoint that keeps its statistics among its weights, or else none."""
    with reading(folder / WEIGHTS) as path:
        try:
            weights = safe_open(path, "numpy")
        except SafetensorError as error:
            raise ValueError(error) from None
        names = weights.keys()
        if not is_early(folder, names):
            return []
        settings = {"norm_map": read_json(folder / CONFIG).get("normalization_mapping", MODES)}
        normalisers = []
        for side in ("input_features", "output_features"):
            statistics = {
                f"{key}.{statistic}": weights.get_tensor(name)
                for key in features[side]
                for statistic, name in statistic_tensors(names, key).items()
            }
            normalisers.append(_Normaliser(path, features[side], settings, statistics))
    return normalisers


def _normalisers(folder: Path, config: PolicyConfig) -> Iterator[_Normaliser]:
    features = to_lerobot(config)
    if early := _early_normalisers(folder, features):
        yield from early
        return
    for (name, kind), side in zip(_PROCESSORS.items(), ("input_features", "output_features"), strict=True):
        if not (path := folder / f"{name}.json").exists():
            raise PacactError(f"{path} is missing, and with it the statistics")
        with reading(path):
            steps = {step["registry_name"]: step for step in read_json(path)["steps"]}
            if unknown := [step for step in steps if step not in (kind, *_HARMLESS)]:
                raise ValueError(f"its step {unknown[0]} is not supported")
            settings, file = steps[kind]["config"], steps[kind].get("state_file")
        with reading(folder / Path(file).name if file else path) as path:
            try:
                statistics = load_file(path) if file else {}
            except SafetensorError as error:
                raise ValueError(error) from None
        yield _Normaliser(path, features[side], settings, _of_features(statistics, list(features[side])))


def read_statistics(folder: Path, config: PolicyConfig) -> dict[str, Array]:
    """Read all that a LeRobot checkpoint keeps of its training data, by `FEATURE.STATISTIC`."""
    inputs, action = _normalisers(folder, config)
    return inputs.statistics | action.statistics


def read_scales(folder: Path, config: PolicyConfig) -> dict[str, Scale]:
    """Read the normalisation of each input, and of the action, from a LeRobot checkpoint."""
    scales = {}
    for file, features, settings, statistics in _normalisers(folder, config):
        with reading(file):
            for key, feature in features.items():
                skipped = key != ACTION and key not in settings.get("normalize_observation_keys", [key])
                mode = "IDENTITY" if skipped else settings["norm_map"].get(feature["type"], "IDENTITY")
                scales[key] = _scale(
                    statistics, key, feature["shape"][0], mode, settings.get("eps", _EPSILON)
                )
    return scales


def write_scales(folder: Path, config: PolicyConfig, scales: dict[str, Scale]) -> None:
    """Write the processor files with which LeRobot normalises as `scales` do."""
    features, statistics = to_lerobot(config), {}
    for key, (mean, std) in scales.items():
        shape = (-1, 1, 1) if key in config.cameras else (-1,)
        statistics[f"{key}.mean"] = mean.reshape(shape)
        statistics[f"{key}.std"] = (std - _EPSILON * (key != ACTION)).reshape(shape)
    rename, batch, device = (
        {"registry_name": name, "config": settings}
        for name, settings in zip(_HARMLESS, ({"rename_map": {}}, {}, {"device": "cpu"}), strict=True)
    )
    for name, kind in _PROCESSORS.items():
        is_first = kind == "normalizer_processor"
        listed = (features["input_features"] if is_first else {}) | features["output_features"]
        file = f"{name}_step_{3 * is_first}_{kind}.safetensors"
        settings = {"eps": _EPSILON, "features": listed, "norm_map": MODES}
        step = {"registry_name": kind, "config": settings, "state_file": file}
        steps = [rename, batch, device, step] if is_first else [step, device]
        write_json(folder / f"{name}.json", {"name": name, "steps": steps})
        save_file(statistics, folder / file)
