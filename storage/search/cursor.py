"""Where a search left off. A cursor holds all it needs, so any process can continue it."""

import base64
import zlib
from collections.abc import Sequence
from itertools import accumulate
from operator import sub
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..errors import RethreadError
from ..records import LARGEST_ID
from .folder import Marker
from .query import Search

_Id = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_ID)]
Place = tuple[bool, float, int]  # in time order: whether a record is from Rethread, its time and its key


class Cursor(Struct, frozen=True, array_like=True, omit_defaults=True):
    # What arrives after the first page is left out, or it would shift the ranking.
    last_item: _Id
    last_note: _Id
    # Scores drift as the store grows, so a rank would not do. The keys shown, each as a step from the last.
    steps: tuple[int, ...] = ()
    after: Place | None = None

    @property
    def shown(self) -> set[int]:
        return set(accumulate(self.steps))

    def showing(self, key: int) -> "Cursor":
        keys = sorted([*accumulate(self.steps), key])
        return replace(self, steps=tuple(map(sub, keys, [0, *keys])))

    def encode(self, search: Search) -> str:
        data = msgspec.msgpack.encode(self)
        return base64.urlsafe_b64encode(_seal(data, search) + data).decode().rstrip("=")


def read_cursor(search: Search, markers: Sequence[Marker]) -> Cursor:
    if search.cursor is None:
        return Cursor(max(one.last_item for one in markers), max(one.last_note for one in markers))
    try:
        sealed = base64.urlsafe_b64decode(search.cursor + "==")
        if sealed[:3] == _seal(sealed[3:], search):
            return msgspec.msgpack.decode(sealed[3:], type=Cursor)
    except (ValueError, msgspec.DecodeError):
        pass
    raise RethreadError(
        "That cursor does not belong to this search. Repeat the call exactly as the last reply gave it, "
        "or leave out `cursor` to start again."
    )


def _seal(data: bytes, search: Search) -> bytes:
    asked = ascii((search.text, search.exact, search.recent_first)).encode()
    return zlib.crc32(asked + data).to_bytes(4, "little")[:3]
