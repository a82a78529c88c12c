"""How text is packed into a database row."""

import threading
from typing import Any

import msgspec
import zstandard

Body = str | bytes

# Said in place of a damaged text, so that the rest can be read, searched and exported. In quotes, it is JSON too.
DAMAGED = '"Error: this text is damaged in the store, and cannot be read. Restore a backup to get it back."'

_SHORTEST_WORTH_COMPRESSING = 128


class _Codecs(threading.local):
    """A zstd context is costly to make and unsafe to share, so each thread keeps its own."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def pack(data: bytes) -> Body:
    return data.decode() if len(data) < _SHORTEST_WORTH_COMPRESSING else _codecs.compressor.compress(data)


def from_bytes(data: bytes) -> Body:
    """From a database that keeps every body as bytes. No text starts as zstd's frames do."""
    return data if data.startswith(zstandard.FRAME_HEADER) else data.decode(errors="replace")


def unpack(body: Body) -> str:
    try:
        return body if isinstance(body, str) else _codecs.decompressor.decompress(body).decode()
    except (zstandard.ZstdError, MemoryError):  # a damaged header can claim any size
        return DAMAGED


def unpack_head(body: Body, characters: int) -> str:
    """The start of a body, without the cost of the rest."""
    if isinstance(body, str):
        return body[:characters]
    try:
        with _codecs.decompressor.stream_reader(body) as reader:
            return reader.read(4 * characters).decode(errors="ignore")[:characters]
    except zstandard.ZstdError:
        return DAMAGED[:characters]


def show_arguments(value: Any) -> str:
    """A call's arguments as `name: value` lines. Strings stay unescaped, so that a search finds them."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and value:
        return "\n".join(f"{name}: {show_arguments(member)}" for name, member in value.items())
    if isinstance(value, list) and value:
        return "\n".join(map(show_arguments, value))
    return msgspec.json.encode(value).decode()
