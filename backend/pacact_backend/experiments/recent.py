"""A bounded memory of what was worked out for recently opened experiments."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the most recently used values, up to a total weight. No value is ever computed under its lock."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        """Return the value if it is still kept."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value, weight: int) -> None:
        """Keep a value. It counts for half the capacity at most, so that it cannot push out all the others."""
        with self._lock:
            self._entries[key] = value, min(weight, self._capacity // 2)
            self._entries.move_to_end(key)
            total = sum(weight for _, weight in self._entries.values())
            while total > self._capacity:
                _, (_, freed) = self._entries.popitem(last=False)
                total -= freed
