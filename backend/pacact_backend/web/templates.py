"""Rendering pages, and the formats that they show numbers in."""

from pathlib import Path
from typing import Any

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

import pacact_frontend
from pacact_backend.db.models import PRIORITIES, Role
from pacact_backend.manual.topics import help_for
from pacact_backend.review.status import Review
from pacact_backend.web.markdown import to_html
from pacact_engine.spec.catalog import METHODS, STAGES
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.presets import PRESETS
from pacact_engine.spec.tasks import TASKS

FRONTEND = Path(pacact_frontend.__file__).parent


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def time_left(seconds: float) -> str:
    """An estimate, so no finer than it deserves."""
    if seconds < 60:
        return "under a minute left"
    return f"about {duration(60 * round(seconds / 60)).removesuffix(' 0 s')} left"


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FRONTEND / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "duration": duration,
        "time_left": time_left,
        "signed": signed,
        "short_label": short_label,
        "markdown": to_html,
    }
    environment.globals |= {
        "PRIORITIES": PRIORITIES,
        "REVIEWS": {one.value: one.replace("-", " ").capitalize() for one in Review},
        "TASKS": TASKS,
        "METHODS": METHODS,
        "STAGES": STAGES,
        "PRESETS": PRESETS,
        "help_for": help_for,
    }
    return environment


_ENVIRONMENT = _environment()


def fill(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(**values)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    me = getattr(request.state, "user", None)
    shared = {
        "url": request.url,
        "query": request.query_params,
        "me": me,
        "can_write": me is not None and me.role != Role.VIEWER,
    }
    return HTMLResponse(fill(template, **shared, **values), status)
