"""Answers from the bucket that a polling page can wait for, even while the bucket is slow or away."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pacact_backend.store.errors import StoreError

Answer = TypeVar("Answer")

_KEPT = 20_000
_WAIT_S = 1.0
_IMPATIENT_S = 5.0


@dataclass
class _Entry(Generic[Answer]):
    answer: Answer
    fresh_until: float = 0.0
    asking: threading.Thread | None = None


class Memo(Generic[Answer]):
    """Renews each answer in a thread of its own. If that takes too long or fails, the last answer stands."""

    def __init__(self, default: Answer) -> None:
        self._default = default
        self._entries: OrderedDict[Hashable, _Entry[Answer]] = OrderedDict()
        self._lock = threading.Lock()
        self._impatient_until = 0.0

    def _renew(self, entry: _Entry[Answer], ask: Callable[[], tuple[Answer, float]]) -> None:
        try:
            entry.answer, fresh_s = ask()
        except StoreError:
            fresh_s = _IMPATIENT_S
            self._impatient_until = time.monotonic() + _IMPATIENT_S
        entry.fresh_until = time.monotonic() + fresh_s

    def renew(self, key: Hashable, ask: Callable[[], tuple[Answer, float]]) -> Answer:
        """Ask now, however long that takes, and return the answer."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry(self._default))
        self._renew(entry, ask)
        return entry.answer

    def get(self, key: Hashable, ask: Callable[[], tuple[Answer, float]]) -> Answer:
        """Return the answer for `key`. `ask` gives a new one, and for how many seconds it holds."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry(self._default))
            self._entries.move_to_end(key)
            if len(self._entries) > _KEPT:
                self._entries.popitem(last=False)
            if time.monotonic() < entry.fresh_until:
                return entry.answer
            if not (entry.asking and entry.asking.is_alive()):
                entry.asking = threading.Thread(target=self._renew, args=[entry, ask], daemon=True)
                entry.asking.start()
            asking = entry.asking
        # A page asks many questions, and must not wait for each of them in vain.
        if time.monotonic() > self._impatient_until:
            asking.join(_WAIT_S)
            if asking.is_alive():
                self._impatient_until = time.monotonic() + _IMPATIENT_S
        return entry.answer
