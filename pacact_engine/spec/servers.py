"""A policy server, as an admin registers it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, StringConstraints

from pacact_engine.spec.fields import AnyCase, Count, Label, Number, Settings

ServerName = Annotated[Label, AnyCase]
REMOTE_NAME = "remote"
"""The method that tests a server as it is."""


def _address(text: str) -> str:
    text = text.strip()
    parts = urlsplit(text if "://" in text else f"ws://{text}")
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0 or " " in text:
        raise ValueError("must look like ws://host:8000")
    if parts.username or parts.query or parts.fragment:
        raise ValueError("must hold no password or query: the team can see it. Give an API key instead")
    return parts.geturl()


def _mapping(value: Any) -> Any:
    """Read lines of `ours: theirs`, as a form sends them, as a mapping."""
    if not isinstance(value, str):
        return value
    pairs = [line.partition(":") for line in value.splitlines() if line.strip()]
    return {ours.strip(): theirs.strip() for ours, _, theirs in pairs}


def _api_key(secret: SecretStr) -> SecretStr:
    key = secret.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]{0,2000}", key):
        raise ValueError("must be up to 2,000 ASCII characters, with no spaces")
    return SecretStr(key)


class Server(Settings):
    """Where a policy server is, and how to talk to it."""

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
    padded_actions: bool = False
    """Whether the server pads each action, as pi0 does to 32 numbers. If so, only the task's first are used."""
    api_key: Annotated[SecretStr, AfterValidator(_api_key)] = Field(SecretStr(""), exclude=True)
    """Sent as openpi's client sends it. No dump holds it, so it is in no job, plan or answer of the API."""

    def with_api_key(self, api_key: str) -> Self:
        """Return a copy that signs in with `api_key`."""
        return self.model_copy(update={"api_key": SecretStr(api_key)})


def api_key_for(arguments: Mapping[str, Any], known: Mapping[str, Server]) -> str:
    """Return the key of the server that a job's arguments name, or "" if they name none.

    A job keeps the address that it was planned with, and a key goes only to the address that it was given for.
    """
    if "server" not in arguments:
        return ""
    server = known.get(arguments["name"])
    if server is None or server.address != arguments["server"]["address"]:
        return ""
    return server.api_key.get_secret_value()


class ServerFile(Settings):
    """What `pacact run --servers` reads."""

    servers: dict[ServerName, Server]
