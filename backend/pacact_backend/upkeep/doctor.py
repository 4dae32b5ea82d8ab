"""Checks of all that a server or worker needs. Each returns what it found, or raises."""

import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.util import find_spec

from redis import ResponseError

from pacact_backend.db.database import Database
from pacact_backend.db.migrate import earlier_revision, open_database
from pacact_backend.db.models import Job
from pacact_backend.jobs import damage, files, manifests, workers
from pacact_backend.jobs.broker import CPU, GPU, Broker
from pacact_backend.jobs.damage import Remedy
from pacact_backend.settings import Settings
from pacact_backend.store.s3 import BucketStore
from pacact_engine import __version__
from pacact_engine.core import hardware
from pacact_engine.core.errors import PacactError

_LOW_DISK_BYTES = 5e9


class AdviceError(Exception):
    """Something to know, which does not stop pacact from working."""


class FindingsError(Exception):
    """A failure whose lines are kept apart."""


def _open(settings: Settings) -> Database:
    """Open the database, unless that would upgrade it: a check must leave the way back open."""
    if revision := earlier_revision(settings):
        raise AdviceError(
            f"the database is an earlier release's, at revision {revision}. Back it up with that release, "
            "then run `pacact migrate`"
        )
    return open_database(settings)


def database(settings: Settings) -> str:
    opened = _open(settings)
    where = opened.engine.url.render_as_string(hide_password=True)
    return f"{where} is up to date, and belongs with {settings.store_url or 'the home folder'}"


def broker(settings: Settings) -> str:
    messages = Broker(settings)
    waiting = sum(map(messages.waiting, (CPU, GPU)))
    if settings.broker_url:
        try:
            policy = messages.eviction_policy()
        except ResponseError:
            raise AdviceError("Redis answers, but does not show its maxmemory-policy") from None
        if policy != "noeviction":
            raise AdviceError(
                f"Redis may drop messages, which delays jobs: set maxmemory-policy to noeviction, not {policy}"
            )
    return (
        f"{'Redis' if settings.broker_url else 'the embedded broker'} answers; {waiting} messages are waiting"
    )


def disk(settings: Settings) -> str:
    with tempfile.TemporaryFile(dir=settings.home) as file:
        file.write(b"pacact")
    free = shutil.disk_usage(settings.home).free
    found = f"{settings.home} is writable, with {free / 1e9:,.1f} GB free"
    if files.disk_is_full(settings.home):
        raise PacactError(f"{found}: workers take no jobs")
    if free < _LOW_DISK_BYTES:
        raise AdviceError(f"{found}; see `pacact clean`")
    return found


def bucket(settings: Settings) -> str:
    """Do all that a job needs of the bucket: write a file, list it, read it back and remove it."""
    with closing(_open(settings)) as opened:
        store = opened.store
    assert isinstance(store, BucketStore)
    content = secrets.token_bytes(32)
    folder = store.upload_folder(secrets.token_hex(10))
    started_at = time.monotonic()
    store.write(folder / "check", [content])
    is_kept = "check" in store.listing(folder) and b"".join(store.blocks(folder / "check")) == content
    store.bucket.delete([store.key(folder / "check")])
    if not is_kept:
        raise PacactError(f"{store.name} took a file, and did not give it back")
    return (
        f"{store.name} wrote, listed, read and removed a file in {time.monotonic() - started_at:.2f} s; "
        f"this machine's cache holds {store.cache.size_bytes() / 1e9:,.1f} of {settings.store_cache_gb:g} GB"
    )


def stored_results(settings: Settings, thorough: bool = False) -> str:
    """Compare every finished job's files with its manifest. Damage fails the check for as long as it can be mended."""
    with closing(_open(settings)) as opened:
        job_ids = manifests.all_ids(opened)
        damaged = manifests.check(opened, job_ids, thorough)
        if not damaged:
            return f"the files of all {len(job_ids):,} finished jobs match their manifests"
        lines = [f"{len(damaged):,} of {len(job_ids):,} finished jobs are damaged"]
        lines += damage.explain_all(opened, damaged)
        with opened.read() as session:
            remedies = {damage.remedy_for(session, session.get_one(Job, job_id))[0] for job_id in damaged}
    if remedies & {Remedy.RESUME, Remedy.UPLOAD}:
        raise FindingsError("\n".join(lines))
    raise AdviceError("\n".join(lines))


def live_workers(settings: Settings) -> str:
    """List the workers, and point out those whose code differs."""
    findings = []
    differing = False
    with _open(settings).read() as session:
        for worker in workers.alive(session):
            finding = f"{worker.name} ({worker.device})"
            if count := workers.count_refused(session, worker):
                finding += f" cannot run {count:,} waiting jobs, which were planned with other code"
            elif worker.release != __version__:
                finding += f" has another release of pacact than this one, {__version__}"
            differing = differing or count > 0 or worker.release != __version__
            findings.append(finding)
    if not findings:
        raise AdviceError("none is running")
    if differing:
        raise AdviceError(
            f"{'; '.join(findings)}. Install the server's packages on every worker, and restart it"
        )
    return "; ".join(findings)


def own_worker(settings: Settings) -> str:
    """A container's health check."""
    with _open(settings).read() as session:
        if not any(worker.name.endswith(f"@{socket.gethostname()}") for worker in workers.alive(session)):
            raise PacactError("no worker on this machine is answering")
    return "a worker on this machine is answering"


def _in_child(name: str, _: Settings) -> str:
    if name == "device" and not find_spec("torch"):
        raise AdviceError("torch is not installed, so this machine can serve pages but run no jobs")
    done = subprocess.run(
        [sys.executable, "-P", "-m", "pacact_engine.cli.checks", name],
        capture_output=True,
        text=True,
        timeout=300,
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"the check crashed with status {done.returncode}"
        raise (
            AdviceError(f"only the paper preset needs it. {reason}")
            if name == "opengl"
            else PacactError(reason)
        )
    return done.stdout.strip()


def device(settings: Settings) -> str:
    """Try torch on the device that jobs will use."""
    finding = _in_child("device", settings)
    if hardware.driver_version() and not hardware.gpu():
        raise AdviceError(f"{finding}. The GPU stays idle, since this torch was built without CUDA")
    return finding


def all_checks(thorough: bool, has_bucket: bool = False) -> dict[str, Callable[[Settings], str]]:
    """Return the checks by name. `thorough` reads every stored file."""
    return {
        "database": database,
        "broker": broker,
        "disk": disk,
        **({"store": bucket} if has_bucket else {}),
        "results": partial(stored_results, thorough=thorough),
        "workers": live_workers,
        "device": device,
        "renderer": partial(_in_child, "rays"),
        "opengl": partial(_in_child, "opengl"),
    }


def examine(settings: Settings, check: Callable[[Settings], str]) -> tuple[str, str]:
    """`ok`, `note` or `FAIL`, and the finding."""
    try:
        settings.make_home()
        return "ok", check(settings)
    except AdviceError as advice:
        return "note", str(advice)
    except FindingsError as findings:
        return "FAIL", str(findings)
    except Exception as error:
        return "FAIL", " ".join(str(error).split())
