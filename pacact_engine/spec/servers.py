"""A policy server, as an admin registers it."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from pacact_engine.spec.fields import AnyCase, Count, Label, Number, Settings

ServerName = Annotated[Label, AnyCase]


def _address(text: str) -> str:
    text = text.strip()
    parts = urlsplit(text if "://" in text else f"ws://{text}")
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0 or " " in text:
        raise ValueError("must look like ws://host:8000")
    if parts.username or parts.query or parts.fragment:
        raise ValueError("must hold no password or query: everyone on the team can see it")
    return parts.geturl()


def _mapping(value: Any) -> Any:
    """Also lines of `ours: theirs`."""
    if not isinstance(value, str):
        return value
    pairs = [line.partition(":") for line in value.splitlines() if line.strip()]
    return {ours.strip(): theirs.strip() for ours, _, theirs in pairs}


class Server(Settings):
    address: Annotated[str, StringConstraints(max_length=300), AfterValidator(_address)]
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""
    """Sent with each observation, unless empty."""
    keys: Annotated[dict[Label, Label], BeforeValidator(_mapping)] = Field(
        default_factory=dict, max_length=32
    )
    """The server's name for each of our observations. Only these are sent; with none, all are, under our names."""
    replan_steps: Count = Field(8, ge=1, le=400)
    """Of each chunk, the actions to execute at most."""
    timeout_s: Number = Field(30.0, gt=0, le=600)


class ServerFile(Settings):
    """What `pacact run --servers` reads."""

    servers: dict[ServerName, Server]
