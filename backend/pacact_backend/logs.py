"""The log of the web and worker processes: lines for people, or one JSON object a line."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy.exc import OperationalError

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


@contextmanager
def surviving(log: logging.Logger, task: str) -> Iterator[None]:
    """Log any error as "Could not <task>", and carry on. Each round of a long-lived thread runs inside this."""
    try:
        yield
    except OperationalError as error:
        log.warning("Could not %s, because the database did not answer: %s", task, error.orig)
    except Exception:
        log.exception("Could not %s", task)


def _log_ended_thread(ended: threading.ExceptHookArgs) -> None:
    name = ended.thread.name if ended.thread else "unknown"
    logging.getLogger(__name__).critical("The thread %s ended with an error", name, exc_info=ended.exc_value)


def configure(log_format: str) -> None:
    """Requests are logged only as JSON: at a terminal they would bury the sign-in link."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Json() if log_format == "json" else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    threading.excepthook = _log_ended_thread
    for name in ("pacact_worker", "pacact_backend") if log_format == "json" else ("pacact_worker",):
        logging.getLogger(name).setLevel(logging.INFO)
