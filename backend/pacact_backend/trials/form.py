"""One trial as a form gives it: the phone page's, or the client's."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData, UploadFile

from pacact_backend.web.schemas import Line, Text
from pacact_engine.core.errors import PacactError, Problem, SpecError
from pacact_engine.core.files import named_from
from pacact_engine.data.trials.force_logs import read_force_log
from pacact_engine.data.trials.numbers import decimal_mark, parse_seconds
from pacact_engine.data.trials.outcomes import Outcome, parse_outcome
from pacact_engine.data.trials.trial import MAX_NOTES, Forces, NewTrial, checked_duration
from pacact_engine.data.trials.videos import check_video

_FILE = {"type": "string", "format": "binary"}
_FIELDS: dict[str, Any] = {
    "outcome": {"type": "string", "enum": list(Outcome)},
    "duration_s": {"type": "string", "description": "Seconds, or minutes and seconds as in 1:05."},
    "notes": {"type": "string"},
    "force": _FILE,
    "video": _FILE,
    "key": {"type": "string", "description": "A trial that is sent twice with one key is recorded once."},
}
_SCHEMA = {"type": "object", "required": ["outcome"], "properties": _FIELDS}
OPENAPI_BODY = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _SCHEMA}}}}


@contextmanager
def _field(name: str) -> Iterator[None]:
    """Refuse by the field's name, as any other body is."""
    try:
        yield
    except ValidationError:
        raise SpecError(Problem(name, "is too long, or holds control characters")) from None
    except (ValueError, PacactError) as error:
        raise SpecError(Problem(name, str(error))) from None


def _text(form: FormData, name: str) -> str:
    value = form.get(name, "")
    if isinstance(value, UploadFile):
        raise ValueError("must be text, not a file")
    return value.strip()


def _saved(form: FormData, name: str, scratch: Path) -> Path | None:
    """Return where an attached file has been saved. A browser sends a nameless one if none was chosen."""
    upload = form.get(name)
    if isinstance(upload, str) and upload:
        raise ValueError("must be a file")
    if not isinstance(upload, UploadFile) or not upload.filename:
        return None
    suffix = PureWindowsPath(upload.filename).suffix[:10]
    path = scratch / (name + suffix if suffix[1:].isalnum() else name)
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


def read_form(form: FormData, control_hz: float, scratch: Path) -> NewTrial:
    """Return the trial that a form describes. Its files are saved under `scratch`."""
    for name in form:
        if name not in _FIELDS or len(form.getlist(name)) > 1:
            raise SpecError(Problem(name, f"must be one of these, each once: {', '.join(_FIELDS)}"))
    with _field("key"):
        key = TypeAdapter(Line).validate_python(_text(form, "key")) or secrets.token_hex(8)
    with _field("outcome"):
        outcome = parse_outcome(_text(form, "outcome"))
    with _field("duration_s"):
        typed = _text(form, "duration_s")
        duration_s = checked_duration(parse_seconds(typed, decimal_mark([typed], ",")))
    with _field("notes"):
        notes = TypeAdapter(Text).validate_python(_text(form, "notes"))
        if len(notes) > MAX_NOTES:
            raise ValueError(f"must have at most {MAX_NOTES:,} characters")
    with _field("force"), named_from(scratch):
        force_file = _saved(form, "force", scratch)
        forces = Forces.of(read_force_log(force_file), control_hz) if force_file else None
    with _field("video"), named_from(scratch):
        if video_file := _saved(form, "video", scratch):
            check_video(video_file)
    return NewTrial(key, outcome, duration_s, notes, forces, force_file, video_file)
