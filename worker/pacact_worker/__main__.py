"""`python -m pacact_worker`, which `pacact worker` and `pacact serve` start."""

import os
import signal
import sys
import threading
import warnings

from celery.exceptions import SecurityWarning

from pacact_backend import logs
from pacact_backend.settings import load_settings
from pacact_engine.core.errors import PacactError
from pacact_worker.worker import Worker


def _stop_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


# Celery announces its shutdown on standard output, past the log and its format.
os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
# Celery warns root users because of pickled messages. We accept JSON only.
warnings.filterwarnings("ignore", category=SecurityWarning)
if "--until-input-closes" in sys.argv:
    threading.Thread(target=_stop_when_input_closes, daemon=True).start()
try:
    settings = load_settings(None)
    logs.configure(settings.log_format)
    Worker(settings, exit_when_idle="--exit-when-idle" in sys.argv).run()
except PacactError as error:
    sys.exit(str(error))
