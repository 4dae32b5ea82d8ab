"""The manual's pages, images and search."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse

from pacact_backend.manual import library
from pacact_backend.web.templates import render

router = APIRouter(prefix="/help", include_in_schema=False)


@router.get("/search")
def search(request: Request, q: Annotated[str, Query(max_length=200)] = "") -> Response:
    """List the sections that hold every word of `q`."""
    return render(request, "help.html", contents=library.contents(), page=None, matches=library.search(q))


@router.get("/images/{name}")
def image(name: str) -> Response:
    """Send one of the manual's images."""
    files = {file.name: file for file in library.IMAGES.iterdir()}
    if name not in files:
        raise HTTPException(404, "The manual has no such image.")
    return FileResponse(files[name], stat_result=files[name].stat())


@router.get("")
def front_page(request: Request) -> Response:
    """Show the README."""
    return help_page(request, library.FRONT_PAGE)


@router.get("/{name}")
def help_page(request: Request, name: str) -> Response:
    """Show one page, beside the list of all."""
    if name not in library.names():
        raise HTTPException(404, "The manual has no such page.")
    return render(request, "help.html", contents=library.contents(), page=library.page(name))
