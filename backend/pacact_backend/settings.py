"""Settings of the service, from `PACACT_*` environment variables."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pacact_engine.core.errors import PacactError
from pacact_engine.spec.fields import Listed


def bucket_url(text: str) -> str:
    """Return a bucket's URL in the one form in which it is compared, or raise a `ValueError`."""
    url = re.sub("^S3:", "s3:", text.strip().rstrip("/"))
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w-][\w.-]*)*", url, re.ASCII):
        raise ValueError(
            "it must look like s3://bucket/prefix, with the bucket in small letters. "
            "The keys and the endpoint go in AWS's variables"
        )
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PACACT_", env_ignore_empty=True, frozen=True)

    home: Path = Field(Path("~/.pacact"), validate_default=True)
    database_url: str | None = None
    broker_url: str | None = None
    store_url: str | None = None
    """A bucket, as `s3://bucket/prefix`, that keeps the jobs' files in the place of the home folder."""
    store_cache_gb: float = Field(20, ge=0, le=10**6)
    """How much of the bucket this machine keeps a copy of."""
    store_timeout_s: float = Field(10, ge=0.5, le=600)
    """A request to the bucket fails after this much silence."""
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, Listed] = ()
    """Names by which browsers reach the server, beside localhost and 127.0.0.1."""
    lease_s: float = Field(45, ge=3, le=3600)
    """A job whose worker is silent for this long is given to another."""
    stall_timeout_s: float = Field(1800, ge=1, le=86_400)
    """A job that shows no progress for this long fails."""
    checkpoint_interval_s: float = Field(15, ge=0, le=3600)
    visibility_timeout_s: float = Field(3600, ge=1, le=10**6)
    """Redis delivers a message again if its worker has held it for this long. That does no harm."""
    memory_limit_gb: float | None = Field(None, gt=0, le=10**6)
    """What a job may need. By default, as much as the largest worker has."""
    worker_jobs: int | None = Field(None, ge=1, le=10_000)
    """The most jobs of experiments that a worker runs at once. By default one for each GPU, or else for each core."""
    upload_limit_gb: float = Field(50, gt=0, le=10**6)
    """Of an uploaded zip, both packed and unpacked."""
    log_format: Literal["text", "json"] = "text"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("store_url")
    @classmethod
    def _bucket(cls, url: str | None) -> str | None:
        return url and bucket_url(url)

    def make_home(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)


def load_settings(home: Path | None) -> Settings:
    given: dict[str, Any] = {"home": home} if home else {}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise PacactError(
            "\n".join(f"PACACT_{e['loc'][0]}".upper() + f": {e['msg']}" for e in error.errors())
        ) from None
