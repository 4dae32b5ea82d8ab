"""Spec text to plain data. YAML scalars stay text, and the settings' own types read them."""

import json
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.spec.fields import first_repeat

MAX_SPEC_BYTES = 100_000
MAX_VALUES = 10_000
MAX_DEPTH = 12


def _refuse(message: str) -> SpecError:
    return SpecError(Problem("spec", message))


class _Loader(yaml.SafeLoader):
    """YAML 1.1 would read `1e-6` as text, `010` as 8, and a name such as `no` as false."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _check(root: yaml.Node) -> None:
    """Refuse repeated keys, and aliases that expand without bound, before any value is built."""
    pending: list[tuple[yaml.Node, tuple[str, ...]]] = [(root, ())]
    values = 0
    while pending:
        node, path = pending.pop()
        values += 1
        if values > MAX_VALUES or len(path) > MAX_DEPTH:
            raise _refuse(f"holds over {MAX_VALUES} values, or nests over {MAX_DEPTH} deep")
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, (*path, str(index))) for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise _refuse(f"the key on line {line} is not a name")
                if key.value in lines:
                    message = f"is given twice, on lines {lines[key.value]} and {line}"
                    raise SpecError(Problem(".".join((*path, key.value)), message))
                lines[key.value] = line
                pending.append((value, (*path, key.value)))


def _parse_yaml(text: bytes) -> Any:
    loader = _Loader(text)
    root = loader.get_single_node()
    if root is None:
        return None
    _check(root)
    return loader.construct_document(root)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise SpecError(Problem(first_repeat(key for key, _ in pairs), "is given twice"))
    return found


def parse(
    text: bytes, *, is_json: bool = False, example: str = "with at least a task, such as `task: contour`"
) -> dict[str, Any]:
    if len(text) > MAX_SPEC_BYTES:
        raise _refuse(f"is larger than the limit of {MAX_SPEC_BYTES:,} bytes")
    try:
        data = json.loads(text, object_pairs_hook=_json_object) if is_json else _parse_yaml(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; it holds non-breaking spaces, which YAML reads as text" if "\xa0".encode() in text else ""
        raise _refuse(f"is not valid YAML, at line {line}: {error.problem}{hint}") from None
    except (yaml.reader.ReaderError, UnicodeDecodeError) as error:
        raise _refuse(f"is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except ValueError as error:
        raise _refuse(f"is not valid {'JSON' if is_json else 'YAML'}: {error}") from None
    except RecursionError:
        raise _refuse(f"nests over {MAX_DEPTH} deep") from None
    if not isinstance(data, dict):
        raise _refuse(f"must be a mapping of settings, {example}")
    return data


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise _refuse(f"cannot read {path}: {error.strerror}") from None
    return parse(text, is_json=path.suffix.lower() == ".json")
