"""What a machine and its server say to each other: JSON, compressed with a checksum."""

from typing import TypeVar

import msgspec
import zstandard
from msgspec import Struct

from ...storage.archive.lines import Key, Line
from ...storage.errors import RethreadError
from ..data.forget_requests import ForgetRequest
from ..teams.sharing import Overview, Wish
from .teammates import TeamNews, TeamPlace

PROTOCOL = 1
MAX_MESSAGE_BYTES = 256 * 2**20  # room for the largest item, however its JSON is escaped
MAX_COMPRESSED_BYTES = 48 * 2**20
LONGEST_WAIT_SECONDS = 25  # less than proxies allow a silent connection


class DamagedError(RethreadError):
    """A message that must change nothing."""


class VersionError(RethreadError):
    def __init__(self, protocol: int) -> None:
        super().__init__(f"It speaks version {protocol} of sync, and this Rethread speaks version {PROTOCOL}.")
        self.is_newer = protocol > PROTOCOL


class Message(Struct, kw_only=True):
    protocol: int = PROTOCOL


class Request(Message, kw_only=True):
    link: Key = 0  # random, and new whenever either side has lost its place. With none, it only asks who it is
    received: str = ""  # how far the machine has the server's log, which only the server understands
    forget_keys: list[Key] = []  # of all the forget requests that the machine holds
    forget: list[ForgetRequest] = []  # those that the server asked for
    # The server stores `lines` only if the last batch that it has of this link was marked `follows`.
    follows: str = ""
    mark: str = ""
    lines: list[Line] = []
    wants_count: bool = False
    team_place: TeamPlace = TeamPlace()
    wish: Wish | None = None  # of `rethread share`, which has no link


class Reply(Message, kw_only=True):
    owner: str
    # While the two differ on what is forgotten, nothing else is exchanged.
    forget: list[ForgetRequest] = []
    forget_wanted: list[Key] = []
    is_lost: bool = False  # the server's record of the link does not fit the machine's
    mark: str = ""  # of the last batch that it has
    lines: list[Line] = []  # in which the owner `local` is the caller
    position: str = ""  # to be sent as `received`, once the lines are stored
    has_more: bool = False
    remaining: int | None = None  # about how many records are still to come, if that was asked
    team: TeamNews = TeamNews()
    overview: Overview | None = None  # for a wish that was granted
    refusal: str = ""  # why the wish was not, or why the lines were not stored


Kind = TypeVar("Kind", bound=Message)


def encode(message: Message) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(msgspec.json.encode(message))


def decode(body: bytes, kind: type[Kind]) -> Kind:
    try:
        if not 0 < zstandard.frame_content_size(body) <= MAX_MESSAGE_BYTES:
            raise DamagedError("its size is wrong")
        data = zstandard.ZstdDecompressor().decompress(body, allow_extra_data=False)
        if (protocol := msgspec.json.decode(data, type=Message).protocol) != PROTOCOL:
            raise VersionError(protocol)
        return msgspec.json.decode(data, type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError):  # whose text can quote it
        raise DamagedError("it makes no sense") from None
