"""Errors as JSON for the API, and as pages for people."""

import logging
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import OperationalError
from starlette.datastructures import URL
from starlette.exceptions import HTTPException

from pacact_backend.jobs import damage
from pacact_backend.store.errors import StoreError
from pacact_backend.web.problems import plain_message
from pacact_backend.web.templates import render
from pacact_engine.core.errors import PacactError, SpecError, UnreadableError

log = logging.getLogger(__name__)


def _http_error(request: Request, error: HTTPException) -> Response:
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if error.status_code != 401:
        return render(request, "error.html", error.status_code, code=error.status_code, message=error.detail)
    if "hx-request" in request.headers:
        return Response(status_code=401)  # The page decides whether to leave: its user may be typing.
    # A form that was sent leads back to its page, where its draft is.
    page = request.url if request.method == "GET" else URL(request.headers.get("referer", "/"))
    wanted = f"{page.path}?{page.query}" if page.query else page.path
    return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)


def _invalid(request: Request, problems: list[tuple[list[str], str]]) -> Response:
    """In the shape that FastAPI documents for 422, with the field also as one dotted name."""
    if not request.url.path.startswith("/api/"):
        return _http_error(
            request, HTTPException(404, f"This address is not valid. {problems[0][0][-1]}: {problems[0][1]}")
        )
    detail = [
        {"loc": path, "field": ".".join(path[1:]), "msg": message, "type": "value_error"}
        for path, message in problems
    ]
    return JSONResponse({"detail": detail}, 422)


def handle_errors(app: FastAPI) -> None:
    app.exception_handler(HTTPException)(_http_error)

    @app.exception_handler(SpecError)
    def bad_spec(request: Request, error: SpecError) -> Response:
        if not request.url.path.startswith("/api/"):
            return _http_error(request, HTTPException(422, str(error)))
        return _invalid(request, [(["body", *one.field.split(".")], one.message) for one in error.problems])

    @app.exception_handler(PacactError)
    def refused(request: Request, error: PacactError) -> Response:
        return _http_error(request, HTTPException(409, str(error)))

    @app.exception_handler(StoreError)
    def no_store(request: Request, error: StoreError) -> Response:
        log.warning("%s", error)
        return _http_error(request, HTTPException(503, f"{error} Try again shortly."))

    @app.exception_handler(UnreadableError)
    def unreadable(request: Request, error: UnreadableError) -> Response:
        explained = damage.explain_unreadable(request.app.state.parts.database, error.path)
        return _http_error(request, HTTPException(409, explained or str(error)))

    @app.exception_handler(RequestValidationError)
    def bad_request(request: Request, error: RequestValidationError) -> Response:
        problems = [(list(map(str, problem["loc"])), plain_message(problem)) for problem in error.errors()]
        return _invalid(request, problems)

    @app.exception_handler(OperationalError)
    def no_database(request: Request, error: OperationalError) -> Response:
        log.warning("The database did not answer: %s", error.orig)
        return _http_error(request, HTTPException(503, "The database is not answering. Try again shortly."))
