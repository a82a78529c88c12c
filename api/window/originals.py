"""The messages that lost a secret or an image on their way into the store, as a running agent still needs them."""

from collections import OrderedDict
from typing import Any

from msgspec import msgpack

_MOST_BYTES = 256_000_000


class Originals:
    """In memory only. When it is full, the message that has gone longest without being in a window makes room."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._messages: OrderedDict[int, bytes] = OrderedDict()
        self._room = most_bytes

    def add(self, key: int, packed: bytes) -> None:
        self._messages[key] = packed
        self._room -= len(packed)
        while self._room < 0:
            self._room += len(self._messages.popitem(last=False)[1])

    def get(self, key: int) -> dict[str, Any] | None:
        if key not in self._messages:
            return None
        self._messages.move_to_end(key)
        return msgpack.decode(self._messages[key])
