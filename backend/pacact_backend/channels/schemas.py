"""Channels and subscriptions, as the API takes and shows them."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from pacact_backend.channels.sending import check_address
from pacact_backend.web.schemas import Body, Id, Item, Line
from pacact_engine.spec.fields import Label


def _address(text: str) -> str:
    if address := text.strip():
        check_address(address)
    return address


def _dashboard_url(text: str) -> str:
    if text and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", text):
        raise ValueError("must be an address such as https://pacact.example.org")
    return text.rstrip("/")


def _none_if_blank(value: object) -> object:
    return None if value == "" else value


class ChannelSettings(Body):
    """A channel to register, or the new settings of the one that has this name."""

    name: Label
    address: Annotated[str, Field(max_length=2000, repr=False), AfterValidator(_address)] = ""
    """An Apprise URL for Slack, e-mail or a JSON webhook. Without one, the stored address is kept."""
    dashboard_url: Annotated[Line, AfterValidator(_dashboard_url)] = ""
    """Where links lead. Without one, the stored one is kept, or else this request's address is taken."""
    user_id: Annotated[Id | None, BeforeValidator(_none_if_blank)] = None
    """The one user who may choose the channel, or null for everyone. If it is left out, it stays as it is."""


class Topics(Body):
    """What a user hears of on one channel."""

    end: bool = False
    """One of their experiments has finished."""
    failure: bool = False
    """One of their experiments has failed."""
    mention: bool = False
    """A comment names them."""


class ChannelItem(Item):
    """A channel as the team sees it, which is without its address."""

    id: int
    name: str
    service: str
    dashboard_url: str
    user_id: int | None
    last_tried_at: datetime | None
    last_problem: str | None
    """Why the latest message was not sent, if it was not."""


class ChosenChannel(ChannelItem):
    """A channel that a user may choose, with what they hear of on it."""

    topics: Topics
