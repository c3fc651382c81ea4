"""The queue between decoders and consumers."""

import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")

# How long a consumer waits for a batch to fill before it takes what there is.
_LINGER_SECONDS = 0.25


class ClipQueue(Generic[Item]):
    """Bounded in bytes, since a clip is 0.1 MB or 400; and in items, since each may hold a file open."""

    def __init__(self, *, max_bytes: int, max_items: int) -> None:
        self._max_bytes, self._max_items = max_bytes, max_items
        self._items: deque[tuple[Item, int]] = deque()
        self._bytes = 0
        self._offered_sizes: list[int] = []  # of the items that producers are waiting to put
        self._is_closed = False
        self._changed = threading.Condition()

    def put(self, item: Item, size: int) -> bool:
        """Wait for room, and tell whether it was full. An empty queue takes any size; a closed one drops the item."""
        with self._changed:
            was_full = not self._has_room(size)
            self._offered_sizes.append(size)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_closed or self._has_room(size))
            self._offered_sizes.remove(size)
            if not self._is_closed:
                self._items.append((item, size))
                self._bytes += size
                self._changed.notify_all()
            return was_full

    def take(self, most: int, *, wait: bool) -> list[Item]:
        """Take a batch. It is empty once the queue is closed and drained or, without `wait`, in a lull."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: self._items or self._is_closed)
            self._changed.wait_for(
                lambda: len(self._items) >= most or self._is_closed or self._is_full(), _LINGER_SECONDS
            )
            taken = [self._items.popleft() for _ in range(min(most, len(self._items)))]
            self._bytes -= sum(size for _, size in taken)
            self._changed.notify_all()
            return [item for item, _ in taken]

    @property
    def is_drained(self) -> bool:
        with self._changed:
            return self._is_closed and not self._items

    def close(self, *, drop_items: bool = False) -> None:
        with self._changed:
            self._is_closed = True
            if drop_items:
                self._items.clear()
            self._changed.notify_all()

    def _has_room(self, size: int) -> bool:
        return not self._items or (self._bytes + size <= self._max_bytes and len(self._items) < self._max_items)

    def _is_full(self) -> bool:
        return not all(map(self._has_room, self._offered_sizes))
