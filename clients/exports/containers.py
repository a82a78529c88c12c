"""Finding an export's files of chats in the archives that it comes in, without unpacking them."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from ..reading.opening import ZIP_OPENS
from ..reading.snapshots import DamagedFile

_CHATS = re.compile(r"(?:^|/)(?:conversations[^/]*|design_chats/[^./][^/]*)\.json$", re.IGNORECASE)
# What the user uploaded is in archives whose names start with "file".
_INNER_ARCHIVE = re.compile(r"(?:^|/)(?!file|\.)[^/]*\.(?:zip|tar|tgz|tar\.\w+)$", re.IGNORECASE)
_DEEPEST = 3


@contextmanager
def chat_files(archive: IO[bytes]) -> Iterator[Iterator[IO[bytes]]]:
    from lzma import LZMAError
    from tarfile import TarError
    from zipfile import BadZipFile

    try:
        yield _chat_files(archive, _DEEPEST)
    except (BadZipFile, TarError, LZMAError, zlib.error, EOFError, RuntimeError) as error:
        raise DamagedFile("the archive is damaged, encrypted, split into volumes or only partly downloaded") from error


def _chat_files(file: IO[bytes], depth: int) -> Iterator[IO[bytes]]:
    """Those in a zip or a tar, or if it has none, in the archives inside it. In stored order: going back is slow."""
    import tarfile
    from zipfile import ZipFile

    is_zip = file.read(len(ZIP_OPENS)) == ZIP_OPENS
    file.seek(0)
    if not is_zip and not tarfile.is_tarfile(file):
        return
    with ZipFile(file) if is_zip else tarfile.open(fileobj=file) as archive:
        if isinstance(archive, ZipFile):
            names, open_member = archive.namelist(), archive.open
        else:
            names, open_member = [member.name for member in archive if member.isfile()], archive.extractfile
        chats = list(filter(_CHATS.search, names))
        for name in chats or filter(_INNER_ARCHIVE.search, names if depth else ()):
            with cast(IO[bytes], open_member(name)) as member:
                yield from [member] if chats else _chat_files(member, depth - 1)
